package flight

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"warpflight/gpu/types"
)

// Security says who may call a server, and how calls travel. The zero value
// lets anyone call in the clear, on a loopback address only.
type Security struct {
	// If Password or Token is set, every call needs User and Password, or Token.
	User, Password, Token string
	// Certificate, if set, makes the server speak TLS and nothing else.
	Certificate *tls.Certificate
	// Insecure allows any address without credentials or a certificate.
	Insecure bool
}

func (s Security) authenticates() bool { return s.Password != "" || s.Token != "" }

// Gaps names what a server at address lacks to be safe, or returns "".
func (s Security) Gaps(address net.Addr) string {
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.IsLoopback() {
		return ""
	}
	var gaps []string
	if !s.authenticates() {
		gaps = append(gaps, "authentication (--password-file or --token-file)")
	}
	if s.Certificate == nil {
		gaps = append(gaps, "TLS (--tls-cert and --tls-key)")
	}
	return strings.Join(gaps, " and ")
}

// Listen opens address, unless security has gaps there and is not Insecure.
func Listen(address string, security Security) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %q: %w", address, err)
	}
	if gaps := security.Gaps(resolved); gaps != "" && !security.Insecure {
		return nil, fmt.Errorf("%w: other machines can reach %s, so the server needs %s; or pass --insecure to serve unprotected",
			types.ErrInvalidArgument, address, gaps)
	}
	return net.ListenTCP("tcp", resolved)
}

func (s Security) transport() credentials.TransportCredentials {
	if s.Certificate == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewServerTLSFromCert(s.Certificate)
}
