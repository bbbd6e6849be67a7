package sql

import (
	"encoding/hex"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

func (b *binder) null() value {
	return value{Expr: expr.Null(types.DataType{}), open: &open{place: b.place}}
}

func (b *binder) literal(n *pg.A_Const) value {
	switch v := n.GetVal().(type) {
	case nil:
		return b.null()
	case *pg.A_Const_Ival:
		return value{Expr: expr.Int32(v.Ival.GetIval())}
	case *pg.A_Const_Fval:
		return value{Expr: numberLiteral(v.Fval.GetFval())}
	case *pg.A_Const_Boolval:
		return value{Expr: expr.Bool(v.Boolval.GetBoolval())}
	case *pg.A_Const_Sval:
		return value{Expr: textLiteral(v.Sval.GetSval()), open: &open{place: b.place}}
	}
	unsupported("a bit string")
	return value{}
}

// numberLiteral types a number that the parser did not take for an integer.
func numberLiteral(text string) *expr.Literal {
	text = strings.ReplaceAll(text, "_", "")
	base := 10
	if strings.ContainsAny(text, "xXoObB") {
		base = 0
	}
	if v, err := strconv.ParseInt(text, base, 32); err == nil {
		return expr.Int32(int32(v))
	} else if v, err := strconv.ParseInt(text, base, 64); err == nil {
		return expr.Int64(v)
	}
	return decimalLiteral(text)
}

func badText(text string, t types.DataType) {
	invalid("%.100q is not a value of type %s", text, TypeName(t))
}

var numberPattern = regexp.MustCompile(`^([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,4}))?$`)

// longestNumber bounds the work of reading one.
const longestNumber = 2000

// splitNumber reads a number as its digits, and how many of them follow the point.
func splitNumber(text string, t types.DataType) (digits *big.Int, scale int32) {
	parts := numberPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[2]+parts[3] == "" || len(text) > longestNumber {
		badText(text, t)
	}
	digits, _ = new(big.Int).SetString(parts[1]+parts[2]+parts[3], 10)
	exponent, _ := strconv.Atoi(parts[4]) // None is 0.
	return digits, int32(len(parts[3]) - exponent)
}

func parseNumber(text string, t types.DataType) *big.Rat {
	digits, scale := splitNumber(text, t)
	return scaled(digits, -scale)
}

// decimalLiteral gives a number the narrowest decimal type. One that needs more than
// 38 digits only for its exponent is a float.
func decimalLiteral(text string) *expr.Literal {
	const floatDigits = 17
	digits, scale := splitNumber(text, decimalType(maxDigits, 0))
	written := new(big.Int).Abs(digits).String()
	if precision := max(int32(len(written))-min(scale, 0), scale); precision <= maxDigits {
		return must(expr.NewBigInt(decimalType(precision, max(scale, 0)), scaled(digits, max(-scale, 0)).Num()))
	}
	if len(strings.TrimRight(written, "0")) > floatDigits {
		fail(types.ErrOverflow, "a number has more than %d digits; cast it to a type that rounds it", maxDigits)
	}
	return parseFloat(text, float64Type)
}

func parseFloat(text string, t types.DataType) *expr.Literal {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 8*t.Width())
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	if errors.Is(err, strconv.ErrRange) || err == nil && v == 0 && strings.ContainsAny(mantissa, "123456789") {
		fail(types.ErrOverflow, "%.100q is out of range for %s", text, TypeName(t))
	} else if err != nil {
		badText(text, t)
	}
	if t.ID == types.Float32 {
		return expr.Float32(float32(v))
	}
	return expr.Float64(v)
}

// literalOf reads text as a value of the family of t. A decimal or a time keeps all its digits.
func (b *binder) literalOf(text string, t types.DataType) expr.Expr {
	switch trimmed := strings.TrimSpace(text); {
	case t.IsText():
		return textLiteral(text)
	case t.Binary:
		return parseBytes(text)
	case t.IsBoolean():
		word := strings.ToLower(trimmed)
		means := func(words ...string) bool {
			return word != "" && word != "o" && slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, word) })
		}
		if yes := means("true", "yes", "on", "1"); yes || means("false", "no", "off", "0") {
			return expr.Bool(yes)
		}
	case t.IsInteger():
		if v, ok := new(big.Int).SetString(trimmed[:min(len(trimmed), longestNumber)], 10); ok && len(trimmed) < longestNumber {
			return inRange(v, t)
		}
	case t.IsFloatingPoint():
		return parseFloat(text, t)
	case t.IsFixedPoint():
		return decimalLiteral(text)
	case t.IsInterval():
		if v := intervalValue(parseInterval(text, 0)); v.months == nil {
			return v.Expr
		}
		unsupported("an interval of both months and days or time here")
	case t.IsChrono():
		return b.parseTime(trimmed, t)
	case t.ID == types.List:
		return b.array(b.parseArray(trimmed, t), t.Elem())
	}
	badText(text, t)
	return nil
}

func parseBytes(text string) *expr.Literal {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		bytes, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
		if err != nil {
			badText(text, types.Binary())
		}
		return expr.Binary(bytes)
	}
	var bytes []byte
	for rest := text; rest != ""; {
		switch {
		case rest[0] != '\\':
			bytes, rest = append(bytes, rest[0]), rest[1:]
		case strings.HasPrefix(rest, `\\`):
			bytes, rest = append(bytes, '\\'), rest[2:]
		default:
			octal, err := strconv.ParseUint(rest[1:min(4, len(rest))], 8, 8)
			if err != nil || len(rest) < 4 {
				badText(text, types.Binary())
			}
			bytes, rest = append(bytes, byte(octal)), rest[4:]
		}
	}
	return expr.Binary(bytes)
}

var (
	elementPattern = regexp.MustCompile(`(?s)^\s*(?:"((?:[^"\\]|\\.)*)"|([^"\\,{}\s](?:[^"\\,{}]*[^"\\,{}\s])?))\s*([,}])`)
	escapePattern  = regexp.MustCompile(`(?s)\\(.)`)
)

// parseArray reads the elements of one dimension, as in {1,"a b",NULL}.
func (b *binder) parseArray(text string, t types.DataType) (elements []value) {
	rest, ok := strings.CutPrefix(text, "{")
	if ok && strings.TrimSpace(rest) == "}" {
		return nil
	}
	for ok {
		parts := elementPattern.FindStringSubmatch(rest)
		if parts == nil {
			break
		}
		element := b.null()
		if !strings.EqualFold(parts[2], "null") {
			element.Expr = textLiteral(parts[2] + escapePattern.ReplaceAllString(parts[1], "$1"))
		}
		elements, rest, ok = append(elements, element), rest[len(parts[0]):], parts[3] == ","
		if !ok && rest == "" {
			return elements
		}
	}
	badText(text, t)
	return nil
}
