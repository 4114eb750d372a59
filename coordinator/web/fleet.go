package web

import (
	"context"

	"github.com/portyard/portyard/protocol"
)

type fleetView struct {
	Nodes []protocol.Node
	Stats protocol.Stats
	// Jobs holds the running jobs by id.
	Jobs map[string]protocol.JobRecord
}

func (s *site) fleetPage(ctx context.Context) (shown page, err error) {
	view := fleetView{Jobs: map[string]protocol.JobRecord{}}
	if view.Nodes, err = s.client.Nodes(ctx); err != nil {
		return shown, err
	}
	if view.Stats, err = s.client.Stats(ctx); err != nil {
		return shown, err
	}
	for _, node := range view.Nodes {
		for _, id := range node.Jobs {
			if view.Jobs[id], err = s.client.Job(ctx, id); err != nil {
				return shown, err
			}
		}
	}
	return page{Name: "fleet", Title: "Fleet", View: view, Live: true}, nil
}
