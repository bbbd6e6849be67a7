package flight

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"warpflight/cuda"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
)

const (
	// A part is uploaded to the path [stagePath, the stage's id, the part's name]. An id starts with stagePrefix.
	stagePath, stagePrefix = "stage", "stage:"
	maxParts               = 65_536
	maxPartNameBytes       = 128
)

var (
	stageLimits   = limits{entries: 1024, bytes: 1 << 30}
	errStageEnded = fmt.Errorf("%w: the stage was released or has expired", errGone)
)

// stage is a write whose parts arrive in any number of calls, and which no reader sees until it is published.
//
// A durable catalog saves a part's rows as they come, in files that no manifest lists. So they go with the part, or at the next start.
type stage struct {
	table string
	mode  catalog.Mode

	// turn is held for all of a publish, which waits for the disk, and mu never is.
	turn    sync.Mutex
	receipt []byte            // the answer to the publish that succeeded
	listed  [sha256.Size]byte // a digest of its parts

	mu    sync.Mutex
	parts map[string]*catalog.Table // nil once the stage has ended or is published
}

func (g *stage) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, part := range g.parts {
		part.Release()
	}
	g.parts = nil
}

// put keeps part, which it borrows, in place of any of that name. With nil it only says whether it would.
func (g *stage) put(name string, part *catalog.Table) error {
	g.turn.Lock()
	defer g.turn.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	switch old := g.parts[name]; {
	case g.receipt != nil:
		return fmt.Errorf("%w: the stage is published, and takes no more parts", types.ErrInvalidArgument)
	case g.parts == nil:
		return errStageEnded
	case name == "" || len(name) > maxPartNameBytes:
		return fmt.Errorf("%w: a part's name is 1 to %d bytes", types.ErrInvalidArgument, maxPartNameBytes)
	case old == nil && len(g.parts) >= maxParts:
		return fmt.Errorf("%w: a stage holds %d parts", errLimit, maxParts)
	case part != nil:
		g.parts[name] = part.Retain()
		old.Release()
	}
	return nil
}

// assemble returns the table of some parts, for the caller to release.
func (g *stage) assemble(names []string) (*catalog.Table, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.parts == nil {
		return nil, errStageEnded
	}
	var parts []*catalog.Table
	seen := map[string]bool{}
	for _, name := range names {
		switch {
		case g.parts[name] == nil:
			return nil, fmt.Errorf("%w: the stage has no part %.200q", errGone, name)
		case seen[name]:
			return nil, fmt.Errorf("%w: the part %q is listed twice", types.ErrInvalidArgument, name)
		}
		parts, seen[name] = append(parts, g.parts[name]), true
	}
	return catalog.Concatenate(parts...)
}

func (s *service) openStage(ctx context.Context, name []byte) ([]byte, error) {
	mode, modeErr := putMode(ctx)
	expiry, expiryErr := expiryOf(ctx)
	if err := errors.Join(modeErr, expiryErr); err != nil {
		return nil, err
	}
	g, checked := &stage{table: string(name), mode: mode, parts: map[string]*catalog.Table{}}, mode
	if mode == catalog.Append { // The columns are checked with each part.
		checked = catalog.Replace
	}
	if err := s.Tables.Check(g.table, checked, types.Schema{}); err != nil {
		return nil, adviseMode(err)
	}
	note(ctx, "table", g.table)
	id, err := s.stages.addFor(expiry, nil, g, len(name))
	return []byte(stagePrefix + id), err
}

func (s *service) findStage(ctx context.Context, id string) (*stage, error) {
	g, err := s.stages.get(strings.TrimPrefix(id, stagePrefix))
	if err == nil {
		note(ctx, "table", g.table)
	}
	return g, err
}

// putPart reads an upload into a stage, all or nothing.
func (s *service) putPart(ctx context.Context, id, name string, in *incoming) error {
	g, err := s.findStage(ctx, id)
	if err != nil {
		return err
	}
	reader, err := in.batches()
	if err != nil {
		return err
	}
	if err := g.put(name, nil); err != nil {
		return err
	}
	if err := s.Tables.Check(g.table, g.mode, reader.Schema()); err != nil {
		return err
	}
	packer := s.Tables.NewPacker(g.table)
	defer packer.Release()
	return s.withUpload(ctx, "staged upload to "+g.table, reader, packer, func(_ *cuda.Stream, part *catalog.Table) error {
		if _, err := s.stages.get(strings.TrimPrefix(id, stagePrefix)); err != nil { // The end of an upload is a use too.
			return err
		}
		return g.put(name, part)
	})
}

// publish stores the listed parts as one write, and frees the others. A failure leaves the stage as it was,
// and a repeat gets the first answer.
func (s *service) publish(ctx context.Context, body []byte) ([]byte, error) {
	var request struct {
		Stage string   `json:"stage"`
		Parts []string `json:"parts"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if len(body) > 8*maxParts*maxPartNameBytes || !json.Valid(body) || decoder.Decode(&request) != nil || request.Stage == "" {
		return nil, fmt.Errorf(`%w: publish takes JSON such as {"stage": id, "parts": ["0", "1"]}, with up to %d parts`, types.ErrInvalidArgument, maxParts)
	}
	g, err := s.findStage(ctx, request.Stage)
	if err != nil {
		return nil, err
	}
	listed := sha256.Sum256(fmt.Appendf(nil, "%q", request.Parts))
	g.turn.Lock()
	defer g.turn.Unlock()
	if g.receipt == nil {
		rows, err := s.storeParts(ctx, g, request.Parts)
		if err != nil {
			return nil, err
		}
		g.receipt, g.listed = fmt.Appendf(nil, `{"rows":%d}`, rows), listed
	}
	s.stages.demote(strings.TrimPrefix(request.Stage, stagePrefix))
	if g.listed != listed {
		return nil, fmt.Errorf("%w: the stage was published with other parts", types.ErrInvalidArgument)
	}
	return g.receipt, nil
}

// storeParts fails only if it has stored nothing.
func (s *service) storeParts(ctx context.Context, g *stage, names []string) (int64, error) {
	table, err := g.assemble(names)
	if err != nil {
		return 0, err
	}
	defer table.Release()
	if err := s.Tables.Put(ctx, g.table, g.mode, table); err != nil {
		return 0, err
	}
	defer s.handover.prune()
	g.end()
	device, end, err := s.engine.Transfer(ctx, "publishing of "+g.table)
	if err == nil {
		s.coalesce(ctx, device, s.Tables, g.table)
		err = end()
	}
	if err != nil {
		note(ctx, "not_coalesced", err.Error())
	}
	return table.NumRows(), nil
}
