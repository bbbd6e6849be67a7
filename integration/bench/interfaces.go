package bench

import "warpflight/gpu/types"

// interfaceCases has each operator once. interfaces.py makes the same columns and asks a server the same.
func interfaceCases(rows int) []benchCase {
	only := func(name string, r recipe) shape { return shape{name: name, rows: rows, keys: []recipe{r}} }
	key := only("key", uniform(max(rows/100, 1)).as(dense32))
	value := only("value", uniform(fewKeys).as(float).withNulls(9))
	coded := only("coded", uniform(fewKeys).as(dense32))
	return []benchCase{
		applyMask("key", rows, mask(10, 1), key.keys...),
		value.dropNulls(),
		value.dropNaNs(),
		only("run", sorted(16).as(dense32)).unique(types.KeepFirst),
		key.distinct(types.KeepAny),
		key.stableDistinct(types.KeepFirst),
		key.distinctCount(),
		only("word", uniform(fewKeys).as(hexString)).encode(),
		coded.decode(),
		coded.setKeys(),
		extract("items", rows, lists(2), -1),
		key.sort(),
		key.innerJoin(),
		key.groupSum(),
	}
}
