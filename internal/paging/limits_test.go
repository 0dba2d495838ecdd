package paging

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func itself(id string) string { return id }

func TestAListOfCountlessPagesEnds(t *testing.T) {
	var requests atomic.Int32
	_, err := Linked(t.Context(), itself, func(_ context.Context, cursor string) ([]string, string, error) {
		requests.Add(1)
		return nil, cursor + "x", nil
	})
	require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	assert.EqualValues(t, maxPages, requests.Swap(0))

	_, err = Numbered[string]{PageSize: 100, ID: itself, Fetch: func(context.Context, int, int) ([]string, int, error) {
		requests.Add(1)
		return []string{"a"}, maxItems, nil
	}}.Read(t.Context())
	require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	assert.EqualValues(t, 1, requests.Load())
}

func TestALaterPageCannotBeLongerThanAnyThatWasAskedFor(t *testing.T) {
	_, err := Numbered[string]{PageSize: 100, ID: itself, Fetch: func(_ context.Context, page, size int) ([]string, int, error) {
		return make([]string, size+page), 200, nil
	}}.Read(t.Context())
	require.ErrorContains(t, err, "a page of 100 items has 101")
}

// largeReplies answers each request with 16 MiB.
type largeReplies struct{ body string }

func (l largeReplies) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(l.body))}, nil
}

func TestPagesReadInParallelShareALimitOnBytes(t *testing.T) {
	client, err := transport.New(transport.Config{HTTPClient: &http.Client{Transport: largeReplies{strings.Repeat(" ", 16<<20)}}})
	require.NoError(t, err)
	_, err = Numbered[string]{PageSize: 1, ID: itself, Fetch: func(ctx context.Context, _, _ int) ([]string, int, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:1", nil)
		reply, err := client.Do(req)
		if err != nil {
			return nil, 0, err
		}
		return []string{"a"}, 10, reply.Body.Close()
	}}.Read(t.Context())
	require.ErrorContains(t, err, "the replies of one list are over 128 MiB")
}
