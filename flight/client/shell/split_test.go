package shell

import (
	"math/rand/v2"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/stretchr/testify/require"
)

func split(script string) (statements []statement) {
	var s splitter
	for line := range strings.Lines(script) {
		statements = append(statements, s.feed(line)...)
	}
	return append(statements, s.finish()...)
}

func TestSplitKeepsTextAndLines(t *testing.T) {
	require.Equal(t, []statement{{"SELECT 'a;\n' -- b;\n", 2}, {"SELECT 2", 5}}, split("-- c\nSELECT 'a;\n' -- b;\n;;\n/* ; */ SELECT 2"))
}

// tokens returns those of each statement, as PostgreSQL's scanner sees them.
func tokens(script string) (statements [][]string, err error) {
	scanned, err := pg.Scan(script)
	var open []string
	for _, token := range scanned.GetTokens() {
		switch token.GetToken() {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
		case pg.Token_ASCII_59:
			if open != nil {
				statements, open = append(statements, open), nil
			}
		default:
			open = append(open, script[token.GetStart():token.GetEnd()])
		}
	}
	if open != nil {
		statements = append(statements, open)
	}
	return statements, err
}

func TestSplitAgreesWithPostgres(t *testing.T) {
	pieces := []string{";", ";", " ", "\n", "'", "'", "''", `"`, `\`, "E'", "e", "é", "$$", "$a$", "$1", "--", "/*", "*/", "*", "1 "}
	random := rand.New(rand.NewPCG(1, 2))
	valid := 0
	for range 20_000 {
		var script strings.Builder
		for range random.IntN(12) {
			script.WriteString(pieces[random.IntN(len(pieces))])
		}
		want, err := tokens(script.String())
		if err != nil {
			continue
		}
		valid++
		var got [][]string
		for _, next := range split(script.String()) {
			one, err := tokens(next.text)
			require.NoError(t, err, "%q", script.String())
			require.Len(t, one, 1, "%q", script.String())
			got = append(got, one...)
		}
		require.Equal(t, want, got, "%q", script.String())
	}
	require.Greater(t, valid, 2000)
}
