package column

import "warpflight/gpu/types"

// DeviceBytes returns the size of the buffers that the column keeps alive.
func (c *Column) DeviceBytes() int64 {
	total := c.data.Len() + c.validity.Len() + c.bytes.Len()
	for _, child := range c.children {
		total += child.DeviceBytes()
	}
	return total
}

// DeviceBytes returns the size of the buffers that the columns keep alive.
func (t *Table) DeviceBytes() int64 {
	var total int64
	for _, c := range t.columns {
		total += c.DeviceBytes()
	}
	return total
}

// RowBytes estimates the bytes that the column's own rows take, without touching the device.
// A slice gets its share of the strings or list elements, and a dictionary's keys do not count.
func (c *Column) RowBytes() int64 {
	total := int64(c.length) * int64(DataWidth(c.typ))
	if c.validity != nil {
		total += ValidityBytes(c.length)
	}
	shared := c.bytes.Len()
	switch c.typ.ID {
	case types.Struct:
		for _, field := range c.children {
			total += field.RowBytes()
		}
	case types.List:
		shared = c.children[0].RowBytes()
	}
	if shared == 0 {
		return total
	}
	return total + int64(float64(shared)*float64(c.length)/float64(max(1, c.data.Len()/offsetBytes-1)))
}

// RowBytes is the sum of the columns' RowBytes.
func (t *Table) RowBytes() (total int64) {
	for _, c := range t.columns {
		total += c.RowBytes()
	}
	return total
}
