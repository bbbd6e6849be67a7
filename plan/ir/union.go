package ir

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Union returns all rows of each part in turn. The parts have identical types.
type Union struct {
	Parts  []Rel
	Output []types.Field
}

// NewUnion casts the columns of one or more parts to their common types. The
// first part names them.
func NewUnion(parts []Rel) (*Union, error) {
	parts, err := Conform(parts)
	if err != nil {
		return nil, err
	}
	return unionOf(parts), nil
}

func unionOf(parts []Rel) *Union {
	fields := slices.Clone(parts[0].Fields())
	for _, part := range parts[1:] {
		for i, f := range part.Fields() {
			fields[i].Nullable = fields[i].Nullable || f.Nullable
		}
	}
	return &Union{parts, fields}
}

// Conform returns one or more relations with identical types. A dictionary
// stays one only if all have it, with indices wide enough for any keys.
func Conform(parts []Rel) ([]Rel, error) {
	fields := slices.Clone(parts[0].Fields())
	for _, part := range parts[1:] {
		other := part.Fields()
		if len(other) != len(fields) {
			return nil, fmt.Errorf("%w: inputs of %d and %d columns", types.ErrSizeMismatch, len(fields), len(other))
		}
		for i, f := range other {
			t := &fields[i].Type
			if t.Identical(f.Type) && (!t.IsDictionary() || t.Index.MaxIndex() >= anyKeys && !t.Ordered) {
				continue
			}
			var err error
			if *t, err = expr.CommonType(*t, f.Type); err != nil {
				return nil, fmt.Errorf("column %d: %w", i, err)
			}
		}
	}
	parts = slices.Clone(parts)
	for i, part := range parts {
		var err error
		if parts[i], err = CastTo(part, fields, expr.CastError); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// CastTo returns r with the types of fields, of which it has as many.
func CastTo(r Rel, fields []types.Field, mode expr.CastMode) (Rel, error) {
	p, changed := Pick(r, Positions(len(fields))), false
	for i, e := range p.Exprs {
		to := fields[i].Type
		cast, err := expr.NewCast(e, to, mode)
		if err != nil {
			return nil, fmt.Errorf("column %d: %w", i, err)
		}
		if cast != e {
			p.Exprs[i], p.Output[i], changed = cast, types.Field{Name: p.Output[i].Name, Type: to, Nullable: cast.Nullable()}, true
		}
	}
	if !changed {
		return r, nil
	}
	return p, nil
}

// Fields implements Rel.
func (r *Union) Fields() []types.Field { return r.Output }

// Inputs implements Rel.
func (r *Union) Inputs() []Rel { return slices.Clone(r.Parts) }

// WithInputs implements Rel.
func (*Union) WithInputs(in []Rel) Rel { return unionOf(slices.Clone(in)) }
