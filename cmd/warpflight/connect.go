package main

import (
	"errors"
	"os/signal"
	"syscall"

	"warpflight/flight/client"
	"warpflight/flight/client/render"
)

// connectionFlags say how a client command reaches its server.
type connectionFlags struct {
	Addr string `default:"${address}" env:"WARPFLIGHT_ADDR" placeholder:"HOST:PORT" help:"Address of the server (default ${address})."`
	credentialFlags
	TLS      bool   `name:"tls" help:"Speak TLS, and trust the system's certificate authorities."`
	TLSCA    string `name:"tls-ca" env:"WARPFLIGHT_TLS_CA" placeholder:"FILE" help:"Speak TLS, and trust the certificates in this PEM file."`
	Insecure bool   `help:"Send the password or token to another machine even without TLS."`
}

func (f connectionFlags) dial() (_ *client.Client, err error) {
	options := client.Options{Address: f.Addr, TLS: f.TLS, User: f.User, Insecure: f.Insecure}
	if options.Password, options.Token, err = f.read(); err != nil {
		return nil, err
	}
	if f.PasswordFile != "" && f.TokenFile == "" {
		options.Token = "" // A flag outranks the environment.
	}
	if f.TLSCA != "" {
		if options.Authorities, err = client.ReadFile(f.TLSCA); err != nil {
			return nil, err
		}
	}
	return client.Dial(options)
}

// clientFlags are those of every command that prints a server's results.
type clientFlags struct {
	Format string `short:"f" default:"" enum:",table,vertical,csv,json,jsonl,parquet" placeholder:"FORMAT" help:"table, vertical, csv, json, jsonl or parquet. The default is table, or what the output's name ends in."`
	Output string `short:"o" placeholder:"FILE" help:"Write the result to this file, whole or not at all."`

	Connection connectionFlags `embed:"" group:"Connection"`
}

// with calls work with a server and an output, which it commits if work succeeds.
func (f clientFlags) with(work func(*client.Client, *render.Output) error) (err error) {
	signal.Ignore(syscall.SIGPIPE) // It would end the process, and leave the session open.
	server, err := f.Connection.dial()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	output, err := render.Open(f.Output, render.Format(f.Format))
	if err != nil {
		return err
	}
	defer output.Close()
	if err := work(server, output); err != nil {
		return err
	}
	return output.Commit()
}
