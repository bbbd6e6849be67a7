package client

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// command has the server plan a Flight SQL command.
func (c *Client) command(ctx context.Context, message proto.Message) (*pb.FlightInfo, error) {
	packed, err := anypb.New(message)
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(packed)
	if err != nil {
		return nil, err
	}
	info, err := c.plan(ctx, encoded)
	c.usedSQL = c.usedSQL || err == nil
	return info, err
}

// Execute runs one statement. A query gives a result, which can be read until
// ctx ends. Any other gives none, and the count of rows that it wrote or removed.
func (c *Client) Execute(ctx context.Context, sql string) (result *arrowio.Reader, rows int64, err error) {
	if !utf8.ValidString(sql) {
		return nil, 0, fmt.Errorf("%w: the statement is not UTF-8 text", types.ErrInvalidArgument)
	}
	info, err := c.command(ctx, &sqlpb.CommandStatementQuery{Query: sql})
	if err != nil {
		return nil, 0, err
	}
	schema, err := arrowio.DecodeSchema(info.GetSchema())
	if err != nil || len(schema.Fields) == 0 {
		return nil, info.GetTotalRecords(), err
	}
	result, err = c.fetch(ctx, info)
	return result, 0, err
}

// Table describes one of the server's tables.
type Table struct {
	Schema, Name, Kind string
	Columns            []types.Field
}

// Tables lists the tables that the session sees.
func (c *Client) Tables(ctx context.Context) ([]Table, error) {
	info, err := c.command(ctx, &sqlpb.CommandGetTables{IncludeSchema: true})
	if err != nil {
		return nil, err
	}
	result, err := c.fetch(ctx, info)
	if err != nil {
		return nil, err
	}
	var tables []Table
	err = result.Each(func(record arrow.Record) error {
		encoded, ok := record.Column(int(record.NumCols()) - 1).(*array.Binary)
		if !ok || record.NumCols() != 5 {
			return fmt.Errorf("%s is not a Warpflight server: it lists tables as %s", c.address, record.Schema())
		}
		for row := range encoded.Len() {
			schema, err := arrowio.DecodeSchema(encoded.Value(row))
			if err != nil {
				return err
			}
			text := func(column int) string { return record.Column(column).ValueStr(row) }
			tables = append(tables, Table{Schema: text(1), Name: text(2), Kind: text(3), Columns: schema.Fields})
		}
		return nil
	})
	return tables, err
}
