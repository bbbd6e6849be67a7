package sql

import (
	"errors"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// The limits of a statement's text. The parser is C that recurses without a
// check, and that copies a subtree once for each node above it.
const (
	MaxBytes      = 8 << 20
	MaxParameters = 1 << 16
	// MaxTokens keeps the scan, which comes before the other checks, under a second.
	MaxTokens = 2_000_000
	// MaxDepth bounds the operators, keywords and brackets that lie one inside another.
	MaxDepth = 4000
	// maxCopies bounds the product of the depth and the tokens.
	maxCopies = 1 << 28
)

const (
	byteOrderMark = "\ufeff"
	// longestName is the length at which the parser cuts a name.
	longestName = 63
)

// text is a statement, and the edits that turn it into what the parser reads.
type text struct {
	source string
	edited strings.Builder
	copied int // of source
	// shifts has the end of each edit, in the edited text and in source.
	shifts [][2]int
	// longNames maps the stand-ins for names that the parser would cut to those names.
	longNames map[string]string
}

func (t *text) replace(start, end int, with string) {
	t.edited.WriteString(t.source[t.copied:start])
	t.edited.WriteString(with)
	t.copied, t.shifts = end, append(t.shifts, [2]int{t.edited.Len(), end})
}

// original maps an offset in the edited text to one in source.
func (t *text) original(place int32) int {
	offset := int(place)
	next := sort.Search(len(t.shifts), func(i int) bool { return t.shifts[i][0] > offset })
	if next > 0 {
		offset += t.shifts[next-1][1] - t.shifts[next-1][0]
	}
	if next < len(t.shifts) {
		offset = min(offset, t.shifts[next][1]-1)
	}
	return offset
}

// failAt fails at an offset in source.
func (t *text) failAt(offset int, format string, args ...any) {
	check(pointAt(types.Invalidf(format, args...), t.source, offset))
}

// parse returns the one statement of the text, and makes room for its parameters.
func (b *binder) parse() *pg.Node {
	t := b.text
	switch {
	case len(t.source) > MaxBytes:
		invalid("the statement has more than %d bytes", MaxBytes)
	case len(t.source) > MaxTokens && roughTokens(t.source) > MaxTokens:
		invalid("the statement has more than %d words and signs; upload many rows as a table", MaxTokens)
	case !utf8.ValidString(t.source):
		invalid("the statement is not valid UTF-8")
	case strings.Contains(t.source, "\x00"):
		t.failAt(strings.IndexByte(t.source, 0), "the statement has a NUL byte")
	}
	t.source = strings.TrimPrefix(t.source, byteOrderMark)
	scanned, err := pg.Scan(t.source)
	b.checkSyntax(t.source, err)
	t.checkSize(scanned.GetTokens())
	b.inferred = make([]types.DataType, t.edit(scanned.GetTokens()))
	tree, err := pg.Parse(t.edited.String())
	b.checkSyntax(t.edited.String(), err)
	t.restoreNames(tree)
	switch statements := tree.GetStmts(); len(statements) {
	case 0:
		invalid("the statement is empty")
	case 1:
	default:
		b.place = statements[1].GetStmtLocation()
		unsupported("several statements in one text")
	}
	return tree.GetStmts()[0].GetStmt()
}

// roughTokens counts the words and signs outside single quotes, far sooner than the scanner.
func roughTokens(source string) (count int) {
	var quoted, inWord bool
	for _, c := range source {
		afterWord := inWord
		inWord = c == '_' || c == '.' || unicode.IsLetter(c) || unicode.IsDigit(c)
		if !quoted && !unicode.IsSpace(c) && (!inWord || !afterWord) {
			count++
		}
		quoted = quoted != (c == '\'')
	}
	return count
}

func (b *binder) checkSyntax(parsed string, err error) {
	var syntax *parser.Error
	if errors.As(err, &syntax) && syntax.Cursorpos > 0 {
		for b.place = 0; syntax.Cursorpos > 1 && int(b.place) < len(parsed); syntax.Cursorpos-- {
			_, size := utf8.DecodeRuneInString(parsed[b.place:])
			b.place += int32(size)
		}
	}
	if err != nil {
		invalid("%.300s", err)
	}
}

// nesting bounds the depth of the tree that the tokens in one pair of brackets make.
type nesting struct {
	// chain counts the joins and set operations, which go on across commas.
	chain int
	// item counts the other tokens that can add a level since the last comma or set operation,
	// and inner is the depth of the deepest brackets among them.
	item, inner int
	deepest     int // of the items before
}

func (n nesting) depth() int { return n.chain + max(n.deepest, n.item+n.inner) }

func (n *nesting) endItem() { n.deepest, n.item, n.inner = max(n.deepest, n.item+n.inner), 0, 0 }

func (t *text) checkSize(tokens []*pg.ScanToken) {
	limit, open := min(MaxDepth, maxCopies/max(len(tokens), 1)), []nesting{{}}
	afterDot := false
	for _, token := range tokens {
		if token.GetToken() == pg.Token_SQL_COMMENT || token.GetToken() == pg.Token_C_COMMENT {
			continue
		}
		n := &open[len(open)-1]
		switch token.GetToken() { //nolint:exhaustive // Any other may add a level.
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM, pg.Token_ASCII_46,
			pg.Token_AND, pg.Token_OR, pg.Token_WHEN, pg.Token_THEN:
		case pg.Token_ASCII_44:
			n.endItem()
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT:
			if n.chain++; !afterDot { // There it is a name.
				n.endItem()
			}
		case pg.Token_JOIN:
			n.chain++
		case pg.Token_ASCII_40, pg.Token_ASCII_91:
			open = append(open, nesting{})
		case pg.Token_ASCII_41, pg.Token_ASCII_93:
			if last := len(open) - 1; last > 0 {
				open[last-1].inner = max(open[last-1].inner, n.depth()+1)
				open = open[:last]
			}
		default:
			n.item++
		}
		afterDot = token.GetToken() == pg.Token_ASCII_46
		if len(open)+open[len(open)-1].depth() > limit {
			t.failAt(int(token.GetStart()), "the statement nests or chains more than %d operators, keywords and brackets", limit)
		}
	}
}

// edit numbers each ?, and hides what the parser would cut or refuse. It returns the number of parameters.
func (t *text) edit(tokens []*pg.ScanToken) int {
	marks, numbered := 0, 0
	for i, token := range tokens {
		start, end := int(token.GetStart()), int(token.GetEnd())
		switch kind := token.GetToken(); {
		case kind == pg.Token_Op: // A ? fuses with the operators beside it.
			for at := start; at < end; at++ {
				if t.source[at] == '?' {
					marks++
					t.replace(at, at+1, " "+parameterName(marks)+" ")
				}
			}
		case kind == pg.Token_PARAM:
			n, err := strconv.Atoi(t.source[start+1 : end])
			if err != nil || n < 1 || n > MaxParameters {
				t.failAt(start, "parameters are numbered from 1 to %d", MaxParameters)
			}
			numbered = max(numbered, n)
		case kind == pg.Token_IDENT && end-start > longestName:
			t.replace(start, end, t.hide(t.source[start:end]))
		case kind == pg.Token_COLUMN && i+1 < len(tokens) && tokens[i+1].GetToken() == pg.Token_EQUALS_GREATER:
			t.replace(start, end, `"column"`)
		}
		if marks > 0 && numbered > 0 {
			t.failAt(start, "parameters are written either as ? or as $1, not both ways")
		} else if marks > MaxParameters {
			t.failAt(start, "the statement has more than %d parameters", MaxParameters)
		}
	}
	t.edited.WriteString(t.source[t.copied:])
	return max(marks, numbered)
}

func parameterName(n int) string { return "$" + strconv.Itoa(n) }

// hide returns a stand-in for an identifier. It is a noncharacter and a number.
func (t *text) hide(identifier string) string {
	name := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, identifier)
	if identifier[0] == '"' {
		name = strings.ReplaceAll(identifier[1:len(identifier)-1], `""`, `"`)
	}
	if t.longNames == nil {
		t.longNames = map[string]string{}
	}
	standIn := "\uffff" + strconv.Itoa(len(t.longNames))
	t.longNames[standIn] = name
	return `"` + standIn + `"`
}

func (t *text) restoreNames(tree *pg.ParseResult) {
	if t.longNames == nil {
		return
	}
	check(protorange.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		if field := last.Step.FieldDescriptor(); field != nil && field.Kind() == protoreflect.StringKind {
			if name, ok := t.longNames[last.Value.String()]; ok && !inConstant(path) {
				path.Index(-2).Value.Message().Set(field, protoreflect.ValueOfString(name))
			}
		}
		return nil
	}))
}

func inConstant(path protopath.Values) bool {
	m, ok := path.Index(-3).Value.Interface().(protoreflect.Message)
	return ok && m.Descriptor().Name() == "A_Const"
}

// words returns the strings of a list of names.
func words(names []*pg.Node) []string {
	return ir.Each(names, func(n *pg.Node) string { return n.GetString_().GetSval() })
}

// builtIn returns the name of a function, type or operator, without the schema that all of them have.
func builtIn(names []*pg.Node) string {
	return strings.TrimPrefix(strings.Join(words(names), "."), "pg_catalog.")
}
