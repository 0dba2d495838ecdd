package serve

import (
	"context"
	"errors"
	"log/slog"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// chosenJournal is the server's journal, with what was found out about it at the start.
type chosenJournal struct {
	*journal.Selector
	// local says that the cluster is done without. problem is why, or else why a
	// cluster that is kept did not answer.
	local   bool
	problem error
}

// chooseJournal does without a cluster that denies its journal, unless it is required:
// manifests from before there was a journal do not grant it. A cluster that is only
// down is kept, and writes are refused until it is back.
func chooseJournal(ctx context.Context, options journal.Options) (chosenJournal, error) {
	selector, err := journal.Select(options)
	if err != nil {
		return chosenJournal{}, err
	}
	switch problem := selector.Check(ctx); {
	case problem == nil, errors.Is(problem, nodegroup.ErrUnavailable):
		return chosenJournal{Selector: selector, problem: problem}, nil
	case options.Required, errors.Is(problem, nodegroup.ErrInvalid):
		return chosenJournal{}, problem
	default:
		selector, err = journal.Select(journal.Options{NoCluster: true, Logger: options.Logger})
		return chosenJournal{selector, true, problem}, err
	}
}

func (j chosenJournal) report(log *slog.Logger) {
	if j.local {
		log.Warn("the journal is local, so writers elsewhere can overwrite this server's changes", "error", j.problem)
	} else if j.problem != nil {
		log.Warn("the cluster's journal does not answer, and writes are refused until it does", "error", j.problem)
	}
}
