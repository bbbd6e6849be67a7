package exec

import (
	"errors"

	"warpflight/exec/catalog"
	"warpflight/gpu/types"
)

// ErrNoSession says that a statement needs Request.Temporary.
var ErrNoSession = errors.New("a temporary table needs a session")

// TypeName returns a type's name in SQL.
func TypeName(t types.DataType) string { return t.String() }

// SystemTables describes the tables of information_schema.
func SystemTables() []catalog.Summary { return nil }
