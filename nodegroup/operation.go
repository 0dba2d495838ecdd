package nodegroup

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// maxOperationAge is how long an asynchronous write is followed.
const maxOperationAge = 15 * time.Minute

// operation is a write of ours that the cloud carries out in its own time. It never changes.
type operation struct {
	write string
	began time.Time
	// requests has a [Receipt.Operation] for each request of the write.
	requests []func(context.Context) (bool, Failure, error)
	log      *slog.Logger
}

// poll asks once how the operation is doing. A nil operation has nothing to report.
func (op *operation) poll(ctx context.Context) ledger.Operation {
	if op == nil {
		return ledger.Operation{}
	}
	var failed Failure
	for _, ask := range op.requests {
		done, failure, err := ask(ctx)
		// One that cannot be asked after is left to the readings.
		if !done && (err == nil || !lasting(err)) && time.Since(op.began) < maxOperationAge {
			return ledger.Operation{Write: op.write}
		}
		failed = cmp.Or(failed, failure)
	}
	if failed != (Failure{}) {
		failed.Reason = cmp.Or(failed.Reason, ReasonOther)
		op.log.Warn("an accepted write failed", "code", failed.Code, "message", failed.Message)
	}
	return ledger.Operation{Write: op.write, Done: true, Failure: failed.toLedger()}
}
