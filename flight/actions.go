package flight

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/apache/arrow/go/v17/arrow/flight/flightsql"

	"warpflight/exec"
	"warpflight/gpu/types"
)

// action returns its one result, or nil if it has none.
type action func(s *service, ctx context.Context, body []byte) ([]byte, error)

var actions = []struct {
	name, description string
	run               action
}{
	{"drop", "Removes the table whose name is the body.", (*service).drop},
	{"explain", "Returns, as text, how the Substrait plan in the body would run.", (*service).explain},
	{"analyze", "Runs the Substrait plan in the body and returns, as text, the rows, time and memory of each step.", (*service).analyze},
	{"info", "Returns, as JSON, the server's device and the device memory in use.", (*service).info},
	{"cancel", "Cancels the calls in progress whose header " + callHeader + " is the body.", (*service).cancelCalls},
	{"stage", "Begins a staged write to the table whose name is the body, and returns the stage's id.", (*service).openStage},
	{"publish", `Stores the parts of a stage at once. The body is JSON: {"stage": id, "parts": [names]}.`, (*service).publish},
	{"release", "Frees the stage whose id is the body, or the partitioned result that has it as a ticket.", (*service).release},
	{flightsql.CreatePreparedStatementActionType, "Prepares a statement in SQL.", sqlAction((*service).prepareSQL)},
	{flightsql.CreatePreparedSubstraitPlanActionType, "Prepares a Substrait plan.", sqlAction((*service).preparePlan)},
	{flightsql.ClosePreparedStatementActionType, "Frees a prepared statement.", sqlAction((*service).closePrepared)},
	{pb.CancelFlightInfoActionType, "Cancels a query of Flight SQL.", flightAction((*service).cancelFlightInfo)},
	{flightsql.CancelQueryActionType, "The older form of CancelFlightInfo.", sqlAction((*service).cancelQuery)},
	{pb.SetSessionOptionsActionType, "Sets options of the caller's session.", flightAction((*service).setSessionOptions)},
	{pb.GetSessionOptionsActionType, "Returns the options of the caller's session.", flightAction((*service).getSessionOptions)},
	{pb.CloseSessionActionType, "Ends the caller's session, and drops its temporary tables.", flightAction((*service).closeSession)},
}

var transactionActions = []string{
	flightsql.BeginTransactionActionType, flightsql.EndTransactionActionType, flightsql.BeginSavepointActionType, flightsql.EndSavepointActionType,
}

// ListActions names the actions.
func (*service) ListActions(_ *pb.Empty, stream pb.FlightService_ListActionsServer) error {
	for _, action := range actions {
		if err := stream.Send(&pb.ActionType{Type: action.name, Description: action.description}); err != nil {
			return err
		}
	}
	return nil
}

// DoAction runs one of the actions.
func (s *service) DoAction(request *pb.Action, stream pb.FlightService_DoActionServer) error {
	if slices.Contains(transactionActions, request.GetType()) {
		return errNoTransactions
	}
	var names []string
	for _, action := range actions {
		if names = append(names, action.name); action.name != request.GetType() {
			continue
		}
		note(stream.Context(), "action", action.name)
		result, err := action.run(s, stream.Context(), request.GetBody())
		if err != nil || result == nil {
			return err
		}
		return stream.Send(&pb.Result{Body: result})
	}
	return fmt.Errorf("%w: action %.100q; the actions are %q", types.ErrUnsupported, request.GetType(), names)
}

func (s *service) drop(ctx context.Context, name []byte) ([]byte, error) {
	if err := s.Tables.Drop(ctx, string(name)); err != nil {
		return nil, err
	}
	s.handover.prune()
	note(ctx, "table", string(name))
	return nil, nil
}

func (s *service) explain(ctx context.Context, plan []byte) ([]byte, error) {
	return s.report(ctx, plan, func(query *exec.Query, _ context.Context) (string, error) { return query.Explain(), nil })
}

func (s *service) analyze(ctx context.Context, plan []byte) ([]byte, error) {
	return s.report(ctx, plan, (*exec.Query).Analyze)
}

func (s *service) report(ctx context.Context, plan []byte, write func(*exec.Query, context.Context) (string, error)) ([]byte, error) {
	query, err := s.engine.Prepare(ctx, exec.Request{Plan: asPlan(plan)})
	if err != nil {
		return nil, err
	}
	defer query.Release()
	text, err := write(query, ctx)
	return []byte(text), err
}

func (s *service) info(context.Context, []byte) ([]byte, error) { return s.about() }

// about is the server's metadata, which every FlightInfo also carries.
func (s *service) about() ([]byte, error) {
	device := s.Device.Info()
	loaded, compiled := s.Device.KernelCounts()
	return json.Marshal(map[string]any{
		"device":        device.Kind.String(),
		"device_name":   device.Name,
		"memory_bytes":  device.MemoryBytes,
		"memory_in_use": s.Device.Memory().InUse(),

		"kernels_loaded":   loaded,
		"kernels_compiled": compiled,
	})
}
