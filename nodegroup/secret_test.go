package nodegroup_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestSecretNeverPrints(t *testing.T) {
	holder := struct{ Public, private nodegroup.Secret }{nodegroup.SecretValue("hunter2"), nodegroup.SecretValue("hunter2")}
	encoded, err := json.Marshal(holder)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", holder, holder, holder, encoded), "hunter2")
}

func TestSecretSources(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte("\xff\xfek\x00e\x00y\x00\r\x00\n\x00"), 0o600))
	t.Setenv("A_SECRET", " key\n")
	for _, form := range []string{`"key"`, `{"env":"A_SECRET"}`, fmt.Sprintf(`{"file":%q}`, path)} {
		var secret nodegroup.Secret
		require.NoError(t, json.Unmarshal([]byte(form), &secret))
		value, err := secret.Reveal(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "key", value, form)
	}
	for _, form := range []string{`{"env":"NO_SUCH_SECRET"}`, `{}`, `{"hunter2":1}`, `{"file":"a","env":"b"}`, `["hunter2"]`} {
		err := json.Unmarshal([]byte(form), new(nodegroup.Secret))
		require.Error(t, err, form)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for _, bad := range []nodegroup.Secret{{}, nodegroup.SecretValue("hunter2\nX-Header: y"), nodegroup.SecretFile(path + ".absent")} {
		_, err := bad.Reveal(t.Context())
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
