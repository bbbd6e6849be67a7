package flight

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAuthorizationHeaders(t *testing.T) {
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	both := Security{User: "ada", Password: "a:bc", Token: "token"}
	for _, good := range []string{"Bearer token", "bearer  token", "Bearer " + handshakeToken, basic("ada:a:bc"), "Basic YWRhOmE6YmM"} {
		require.NoError(t, both.verify([]string{good}), good)
		require.NoError(t, both.verify([]string{good, good}), good)
		require.Error(t, both.verify([]string{good, "Bearer other"}), good)
	}
	for _, bad := range []string{"", "token", "Bearer", "Bearer toke", "Bearer a:bc", "Basic token", "Basic !", basic("bob:a:bc"), basic("ada:token")} {
		require.Error(t, both.verify([]string{bad}), bad)
	}
	require.Error(t, both.verify(nil))
	// The kind of secret that was not set matches nothing.
	require.Error(t, Security{User: "ada", Token: "token"}.verify([]string{basic("ada:")}))
	require.Error(t, Security{User: "ada", Password: "p"}.verify([]string{"Bearer "}))
}
