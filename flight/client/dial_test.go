package client

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSecretsLeaveTheMachineOnlyUnderTLS(t *testing.T) {
	for _, c := range []struct {
		options Options
		allowed bool
	}{
		{Options{Address: "db.example:1"}, true},
		{Options{Address: "db.example:1", Token: "t"}, false},
		{Options{Address: "grpc://db.example:1", Password: "p"}, false},
		{Options{Address: "localhost.example:1", Token: "t"}, false},
		{Options{Address: "db.example:1", Token: "t", TLS: true}, true},
		{Options{Address: "db.example:1", Token: "t", Insecure: true}, true},
		{Options{Address: "grpc+tls://db.example:1", Token: "t"}, true},
		{Options{Address: "localhost:1", Token: "t"}, true},
		{Options{Address: "[::1]:1", Token: "t"}, true},
		{Options{Address: "http://localhost:1"}, false},
		{Options{Address: "localhost"}, false},
	} {
		require.Equal(t, c.allowed, c.options.resolve() == nil, "%+v", c.options) // It makes no connection.
	}
}
