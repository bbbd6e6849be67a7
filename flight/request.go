package flight

import (
	"bytes"
	"fmt"
	"strings"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/gpu/types"
)

// A ticket is one of these followed by the name or the plan, so it holds no
// state in the server, never expires, and may be read many times.
const (
	tableTicket = "table:"
	planTicket  = "plan:"
)

const flightSQLPrefix = "type.googleapis.com/arrow.flight.protocol.sql."

// request is what a descriptor or a ticket stands for: a table or a plan.
type request struct {
	isPlan bool
	table  string
	plan   []byte
}

func parseDescriptor(d *pb.FlightDescriptor) (request, error) {
	switch {
	case d.GetType() == pb.DescriptorCMD:
		return request{isPlan: true, plan: d.GetCmd()}, refuseFlightSQL(d.GetCmd())
	case d.GetType() == pb.DescriptorPATH && len(d.GetPath()) == 1:
		return request{table: d.GetPath()[0]}, nil
	}
	return request{}, fmt.Errorf("%w: the call needs a descriptor: a path of one table name, or a Substrait plan as its command",
		types.ErrInvalidArgument)
}

func parseTicket(ticket []byte) (request, error) {
	if name, ok := bytes.CutPrefix(ticket, []byte(tableTicket)); ok {
		return request{table: string(name)}, nil
	}
	if plan, ok := bytes.CutPrefix(ticket, []byte(planTicket)); ok {
		return request{isPlan: true, plan: plan}, nil
	}
	if err := refuseFlightSQL(ticket); err != nil {
		return request{}, err
	}
	return request{}, fmt.Errorf("%w: not a ticket of this server; take one from the endpoints that GetFlightInfo returns",
		types.ErrInvalidArgument)
}

func (r request) ticket() []byte {
	if r.isPlan {
		return append([]byte(planTicket), r.plan...)
	}
	return []byte(tableTicket + r.table)
}

// refuseFlightSQL returns an error if a command, ticket or action body is a
// Flight SQL message. They all pass through here.
func refuseFlightSQL(content []byte) error {
	var message anypb.Any
	if proto.Unmarshal(content, &message) == nil {
		if name, ok := strings.CutPrefix(message.GetTypeUrl(), flightSQLPrefix); ok {
			return fmt.Errorf("%w: Flight SQL (%s); this server answers plain Flight calls with Substrait plans", types.ErrUnsupported, name)
		}
	}
	return nil
}
