package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"warpflight/flight"
	"warpflight/flight/client"
)

// credentialFlags serve both ends of a connection. No flag takes a secret
// itself, because other users of a machine can read command lines.
type credentialFlags struct {
	User         string `default:"warpflight" env:"WARPFLIGHT_USER" placeholder:"NAME" help:"The user name that goes with the password (default warpflight)."`
	PasswordFile string `placeholder:"FILE" help:"A file that holds the password. Or set WARPFLIGHT_PASSWORD."`
	TokenFile    string `placeholder:"FILE" help:"A file that holds the bearer token. Or set WARPFLIGHT_TOKEN."`
}

func (f credentialFlags) read() (password, token string, err error) {
	if strings.Contains(f.User, ":") {
		return "", "", fmt.Errorf("the user name %q holds a colon, which no client can send", f.User)
	}
	if password, err = readSecret(f.PasswordFile, "WARPFLIGHT_PASSWORD"); err != nil {
		return "", "", err
	}
	if token, err = readSecret(f.TokenFile, "WARPFLIGHT_TOKEN"); err != nil {
		return "", "", err
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", "", errors.New("the token may hold only ASCII letters, digits and punctuation, as it travels in a header")
	}
	return password, token, nil
}

// readSecret takes a secret from a file or else from a variable, and returns ""
// if there is neither. An empty one is an error, lest a slip leave a server open.
func readSecret(file, variable string) (string, error) {
	source := variable
	secret, given := os.LookupEnv(variable)
	if file != "" {
		content, err := client.ReadFile(file)
		if err != nil {
			return "", err
		}
		source, secret, given = file, string(content), true
	}
	secret = strings.TrimRight(secret, "\r\n")
	switch {
	case given && strings.TrimSpace(secret) == "":
		return "", fmt.Errorf("%s is empty, and must hold a secret", source)
	case strings.ContainsFunc(secret, unicode.IsControl):
		return "", fmt.Errorf("%s must hold one line of text", source)
	}
	return secret, nil
}

// securityFlags protect a server.
type securityFlags struct {
	credentialFlags
	TLSCert  string `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Speak TLS with the certificate chain in this PEM file."`
	TLSKey   string `name:"tls-key" and:"tls" placeholder:"FILE" help:"A PEM file with the certificate's private key."`
	Insecure bool   `help:"Allow an address that other machines can reach, even without authentication and TLS."`
}

func (f securityFlags) security() (security flight.Security, err error) {
	security = flight.Security{User: f.User, Insecure: f.Insecure}
	if security.Password, security.Token, err = f.read(); err != nil || f.TLSCert == "" {
		return security, err
	}
	chain, err := client.ReadFile(f.TLSCert)
	if err != nil {
		return security, err
	}
	key, err := client.ReadFile(f.TLSKey)
	if err != nil {
		return security, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return security, fmt.Errorf("%s and %s: %w", f.TLSCert, f.TLSKey, err)
	}
	security.Certificate = &certificate
	return security, nil
}
