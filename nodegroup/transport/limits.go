package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

// MaxReplySize is the largest body, in bytes, that a call accepts or sends.
const MaxReplySize = 64 << 20

// Three bytes of JSON can become a struct of a thousand, so the size of a reply alone does
// not bound the memory that decoding it takes.
const (
	maxInOneList  = 100_000
	maxInAllLists = 500_000
	maxKeys       = 4_000_000
)

// maxRefusalSize bounds the text that drivers search for the cause of a failure.
const maxRefusalSize = 64 << 10

var errOversized = errors.New("the body is too large")

type sharedLimitKey struct{}

// WithSharedLimit allows the replies to all requests made with ctx twice [MaxReplySize]
// between them. It is for requests in parallel, whose replies are in memory at once.
func WithSharedLimit(ctx context.Context) context.Context {
	if ctx.Value(sharedLimitKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, sharedLimitKey{}, new(atomic.Int64))
}

// sharedBody is a reply that counts towards [WithSharedLimit].
type sharedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b sharedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.total.Add(int64(n)) > 2*MaxReplySize {
		return n, fmt.Errorf("%w: the replies of one list are over %d MiB", errOversized, 2*MaxReplySize>>20)
	}
	return n, err
}

func readAndClose(body io.ReadCloser) ([]byte, error) {
	defer body.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(body, MaxReplySize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxReplySize {
		return nil, fmt.Errorf("%w: it is over %d MiB", errOversized, MaxReplySize>>20)
	}
	return data, nil
}

// checkItems refuses JSON with more items than any cloud has reason to send. It counts commas,
// since even the decoder's tokens would take seconds to go through.
func checkItems(data []byte) error {
	if len(data) < 2*maxInOneList {
		return nil
	}
	type container struct {
		isList bool
		commas int32
	}
	// The decoder refuses what is nested deeper.
	const maxDepth = 10_000
	open, items, keys := make([]container, 1, 32), 0, 0
	for i := 0; i < len(data) && len(open) <= maxDepth; i++ {
		switch c, inner := data[i], &open[len(open)-1]; c {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			open = append(open, container{isList: c == '['})
		case ']', '}':
			open = open[:max(1, len(open)-1)]
		case ':':
			keys++
		case ',':
			if inner.commas++; inner.isList {
				items++
			}
			if inner.commas >= maxInOneList || items >= maxInAllLists || keys > maxKeys {
				return fmt.Errorf("%w: it has over %d items in one list, %d in all, or %d keys", errOversized, maxInOneList, maxInAllLists, maxKeys)
			}
		}
	}
	return nil
}
