package flight

import (
	"bytes"
	"fmt"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/protobuf/proto"

	"warpflight/gpu/types"
)

// A ticket of plain Flight is one of these followed by the name or the plan, so it holds no
// state in the server, never expires, and may be read many times.
const (
	tableTicket = "table:"
	planTicket  = "plan:"
)

// request is what a descriptor or a ticket stands for: a table, a plan or a command of Flight SQL.
type request struct {
	isPlan  bool
	table   string
	plan    []byte
	command proto.Message
	// stage and part are where an upload goes, and partition what a ticket of a partitioned result holds.
	stage, part string
	partition   *partitionTicket
	share       string // the whole ticket
}

func parseDescriptor(d *pb.FlightDescriptor) (request, error) {
	switch {
	case d.GetType() == pb.DescriptorCMD:
		command, err := unpack(d.GetCmd())
		return request{isPlan: command == nil, plan: asPlan(d.GetCmd()), command: command}, err
	case d.GetType() == pb.DescriptorPATH && len(d.GetPath()) == 1:
		return request{table: d.GetPath()[0]}, nil
	}
	return request{}, fmt.Errorf("%w: the call needs a descriptor: a path of one table name, or a Substrait plan as its command",
		types.ErrInvalidArgument)
}

// parseUpload is parseDescriptor for a call that brings rows.
func parseUpload(d *pb.FlightDescriptor) (request, error) {
	if path := d.GetPath(); d.GetType() == pb.DescriptorPATH && len(path) == 3 && path[0] == stagePath && path[1] != "" {
		return request{stage: path[1], part: path[2]}, nil
	}
	return parseDescriptor(d)
}

func parseTicket(ticket []byte) (request, error) {
	if name, ok := bytes.CutPrefix(ticket, []byte(tableTicket)); ok {
		return request{table: string(name)}, nil
	}
	if plan, ok := bytes.CutPrefix(ticket, []byte(planTicket)); ok {
		return request{isPlan: true, plan: plan}, nil
	}
	if bytes.HasPrefix(ticket, []byte(sharePrefix)) {
		return request{share: string(ticket)}, nil
	}
	if partition := parsePartitionTicket(ticket); partition != nil {
		return request{partition: partition}, nil
	}
	if command, err := unpack(ticket); command != nil || err != nil {
		return request{command: command}, err
	}
	return request{}, fmt.Errorf("%w: not a ticket of this server; take one from the endpoints that GetFlightInfo returns",
		types.ErrInvalidArgument)
}

// asPlan keeps an empty plan from being nil, which the engine takes for SQL.
func asPlan(content []byte) []byte {
	if content == nil {
		return []byte{}
	}
	return content
}

func (r request) ticket() []byte {
	if r.isPlan {
		return append([]byte(planTicket), r.plan...)
	}
	return []byte(tableTicket + r.table)
}
