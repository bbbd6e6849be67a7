package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"warpflight/gpu/types"
)

const (
	// window replaces gRPC's default, which suits small calls.
	window = 16 << 20
	// closeTime bounds the call that ends a session.
	closeTime = 2 * time.Second
)

// Options say how to reach a server, and who calls.
type Options struct {
	// Address is HOST:PORT, bare or after grpc://, grpc+tcp:// or grpc+tls://.
	Address string
	// TLS is implied by Authorities and by grpc+tls://.
	TLS bool
	// Authorities holds the PEM certificates to trust in place of the system's.
	Authorities []byte
	// Token is sent if it is set, and otherwise User and Password if that is.
	User, Password, Token string
	// Insecure allows sending those to another machine without TLS.
	Insecure bool
}

// Client is a connection to one server, and a session on it.
type Client struct {
	address string
	tls     bool
	flight  pb.Client
	// reached is set once the server has answered, and usedSQL once it may hold a session.
	reached, usedSQL bool
}

// Dial returns a client. A failure to connect shows at the first call.
func Dial(o Options) (*Client, error) {
	if err := o.resolve(); err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if o.TLS {
		config := &tls.Config{}
		if o.Authorities != nil {
			if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(o.Authorities) {
				return nil, fmt.Errorf("%w: the file of authorities holds no PEM certificate", types.ErrInvalidArgument)
			}
		}
		transport = credentials.NewTLS(config)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithInitialWindowSize(window), grpc.WithInitialConnWindowSize(window),
		grpc.WithIdleTimeout(0), // The session lasts as long as the connection.
	}
	always := headers{"cookie": "arrow_flight_session_id="} // It tells the server that we return its cookie.
	if header := o.authorization(); header != "" {
		always["authorization"] = header
	}
	options = append(options, grpc.WithPerRPCCredentials(always))
	flight, err := pb.NewClientWithMiddleware(o.Address, nil, []pb.ClientMiddleware{pb.NewClientCookieMiddleware()}, options...)
	if err != nil {
		return nil, err
	}
	return &Client{address: o.Address, tls: o.TLS, flight: flight}, nil
}

// resolve takes the scheme off Address, settles TLS, and refuses to expose a secret.
func (o *Options) resolve() error {
	o.TLS = o.TLS || o.Authorities != nil
	address := o.Address
	if scheme, rest, ok := strings.Cut(address, "://"); ok && (scheme == "grpc" || scheme == "grpc+tcp" || scheme == "grpc+tls") {
		address, o.TLS = rest, o.TLS || scheme == "grpc+tls"
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%w: the address %q is not HOST:PORT", types.ErrInvalidArgument, o.Address)
	}
	o.Address = address
	if o.authorization() != "" && !o.TLS && !o.Insecure && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%w: without TLS, others could read the password or token on its way to %s; pass --tls, or --insecure to send it anyway",
			types.ErrInvalidArgument, o.Address)
	}
	return nil
}

func (o *Options) authorization() string {
	switch {
	case o.Token != "":
		return "Bearer " + o.Token
	case o.Password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(o.User+":"+o.Password))
	}
	return ""
}

// headers are those that every call carries.
type headers map[string]string

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (headers) RequireTransportSecurity() bool { return false } // Dial has seen to that.

// Close ends the session, with its temporary tables, and the connection.
func (c *Client) Close() error {
	if c.usedSQL {
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		defer cancel()
		_, _ = c.flight.CloseSession(ctx, &pb.CloseSessionRequest{}) // Otherwise it expires.
	}
	return c.flight.Close()
}
