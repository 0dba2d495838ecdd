package serve_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/serve"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// logLine is the fields of the log that tests look at.
type logLine struct{ Level, Msg, GRPC, HTTP, GPULabel, Method, Code, Group, GroupName, By, Error string }

// logLines takes the log, which slog writes a line at a time.
type logLines chan logLine

func (l logLines) Write(line []byte) (int, error) {
	var decoded logLine
	err := json.Unmarshal(line, &decoded)
	l <- decoded
	return len(line), err
}

// process is a run of the command against a simulated cloud.
type process struct {
	t     *testing.T
	cloud *sim.Cloud
	log   logLines
	// serving is the line that gives its addresses.
	serving logLine
	stop    context.CancelFunc
	ended   chan struct{}
	err     error
}

// launch gives the command an empty home, and so no cluster unless a flag names one.
func launch(t *testing.T, args ...string) *process {
	testenv.Isolate(t)
	cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Size: 1, Max: 5})
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	file := filepath.Join(t.TempDir(), "clouds.yaml")
	write(t, file, "clouds:\n- "+strings.ReplaceAll(scalewaysim.Face.Config(cloud, api.URL), "\n", "\n  "))

	ctx, stop := context.WithCancel(context.Background())
	p := &process{t: t, cloud: cloud, log: make(logLines, 1000), stop: stop, ended: make(chan struct{})}
	var flags cluster.Flags
	command := serve.Command(func() config.Source { return config.Source{File: file} }, &flags)
	flags.Register(command)
	command.SetArgs(append([]string{"--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0"}, args...))
	command.SetErr(p.log)
	command.SilenceErrors, command.SilenceUsage = true, true
	go func() {
		defer close(p.ended)
		p.err = command.ExecuteContext(ctx)
	}()
	t.Cleanup(func() { stop(); <-p.ended })
	return p
}

func start(t *testing.T, args ...string) *process {
	p := launch(t, args...)
	p.serving = p.logged("serving")
	return p
}

// refusal returns why the command would not start.
func refusal(t *testing.T, args ...string) error {
	p := launch(t, args...)
	select {
	case <-p.ended:
	case line := <-p.log:
		t.Fatalf("it started: %+v", line)
	}
	return p.err
}

// logged waits for the next line with such a message.
func (p *process) logged(prefix string) logLine {
	for {
		select {
		case line := <-p.log:
			if strings.HasPrefix(line.Msg, prefix) {
				return line
			}
		case <-p.ended:
			if len(p.log) == 0 {
				p.t.Fatalf("it ended without logging %q: %v", prefix, p.err)
			}
		}
	}
}

func (p *process) get(path string) (status int, body string) {
	reply, err := http.Get("http://" + p.serving.HTTP + path)
	require.NoError(p.t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(p.t, err)
	return reply.StatusCode, string(content)
}

// call makes one call on a new connection.
func (p *process) call(security credentials.TransportCredentials, method string, request proto.Message) error {
	conn, err := grpc.NewClient("passthrough:///"+p.serving.GRPC, grpc.WithTransportCredentials(security))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	return conn.Invoke(ctx, "/"+externalgrpc.ServiceName+"/"+method, request, &emptypb.Empty{})
}

func write(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}
