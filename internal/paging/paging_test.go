package paging

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestLinked(t *testing.T) {
	next := map[string]string{"": "b", "b": ""}
	fetch := func(_ context.Context, cursor string) ([]int, string, error) {
		return []int{len(cursor), 1}, next[cursor], nil
	}
	got, err := Linked(t.Context(), strconv.Itoa, fetch)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1}, got)

	next["b"] = "b"
	_, err = Linked(t.Context(), strconv.Itoa, fetch)
	require.ErrorIs(t, err, nodegroup.ErrUnavailable, "a cursor that goes in a circle")
}
