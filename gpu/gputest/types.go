package gputest

import (
	"strconv"
	"strings"

	"warpflight/gpu/types"
)

// Type parses a type as types.DataType prints it, such as "list<struct<a:int32>>".
// A dictionary has int32 indices. It panics on anything else.
func Type(text string) types.DataType {
	if open := strings.IndexAny(text, "<("); open >= 0 {
		return compound(text[:open], split(text[open+1:len(text)-1]))
	}
	if text == "binary" {
		return types.Binary()
	}
	return types.Of(idNamed(text))
}

// Types parses each of the texts.
func Types(texts ...string) []types.DataType {
	parsed := make([]types.DataType, len(texts))
	for i, text := range texts {
		parsed[i] = Type(text)
	}
	return parsed
}

func idNamed(name string) types.ID {
	for id := range types.NumTypeIDs {
		if id.String() == name || (name == "decimal" && id == types.Decimal128) {
			return id
		}
	}
	panic("gputest: no type " + name)
}

func compound(name string, args []string) types.DataType {
	switch id := idNamed(name); id {
	case types.List:
		return types.ListOf(types.Item(Type(args[0])))
	case types.Dictionary32:
		return types.DictionaryOf(types.Int32, Type(args[0]))
	case types.Struct:
		fields := make([]types.Field, len(args))
		for i, arg := range args {
			name, text, _ := strings.Cut(arg, ":")
			fields[i] = types.Field{Name: name, Type: Type(text), Nullable: true}
		}
		return types.StructOf(fields...)
	default:
		precision, _ := strconv.Atoi(args[0])
		scale, _ := strconv.Atoi(args[1])
		return types.Decimal(id, int32(precision), int32(scale))
	}
}

// split cuts text at the commas that are outside all brackets.
func split(text string) []string {
	var parts []string
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0 && i > start:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return parts
}

// FixedWidthTypes returns a type for every fixed-width id.
func FixedWidthTypes() []types.DataType {
	var all []types.DataType
	for id := range types.NumTypeIDs {
		if t := types.Of(id); t.IsFixedPoint() {
			all = append(all, types.Decimal(id, t.Precision, 2))
		} else if t.IsFixedWidth() {
			all = append(all, t)
		}
	}
	return all
}

// CompoundTypes returns strings, dictionaries, lists and structs in many mixes.
func CompoundTypes() []types.DataType {
	return append(Types(
		"string", "binary", "dictionary<string>", "list<int32>", "list<string>", "list<list<float64>>",
		"struct<>", "struct<a:int16,b:string>", "struct<p:struct<x:float32>,l:list<bool>,n:null>",
		"list<struct<k:dictionary<string>,v:decimal(30,2)>>", "dictionary<null>",
	), types.DictionaryOf(types.Uint8, types.Of(types.Float64)))
}

// AllTypes returns a type for every id, and several of the compound ones.
func AllTypes() []types.DataType {
	return append(append(FixedWidthTypes(), types.Of(types.Empty)), CompoundTypes()...)
}
