// Package extensions declares what Warpflight adds to Substrait.
//
// Table operators are the messages of warpflight.proto, each the detail of an
// ExtensionSingleRel. Column functions are declared in functions.yaml. The
// package holds declarations only; plan/substrait gives them their meaning.
package extensions

import _ "embed"

//go:generate go run ./internal/generate warpflight.proto

// URN names functions.yaml in a plan's extension declarations.
const URN = "extension:warpflight:functions"

// FunctionsYAML is the Substrait extension file of the column functions.
//
//go:embed functions.yaml
var FunctionsYAML string
