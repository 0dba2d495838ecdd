package proof

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/datacrunch"
	"github.com/nodegroupkit/nodegroupkit/exoscale"
	"github.com/nodegroupkit/nodegroupkit/huaweicloud"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
	"github.com/nodegroupkit/nodegroupkit/rancher"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

// output gathers all that a user could see, and the secrets that must not be in it.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	secrets map[string]bool
}

func watching(t *testing.T, secret string) *output {
	o := &output{secrets: map[string]bool{secret: true, base64.StdEncoding.EncodeToString([]byte(secret)): true}}
	t.Cleanup(func() {
		text := o.String()
		assert.NotEmpty(t, text, "nothing was put out")
		for line := range strings.Lines(text) {
			for secret := range o.secrets {
				if strings.Contains(line, secret) {
					t.Errorf("%s is in: %.600s", secret, line)
					return
				}
			}
		}
	})
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// show prints values in every way that a program might.
func (o *output) show(values ...any) {
	for _, value := range values {
		encoded, _ := json.Marshal(value) // Not all can be.
		_, _ = fmt.Fprintf(o, "%v\n%+[1]v\n%#[1]v\n%[1]s\n%[1]q\n%s\n", value, encoded)
		slog.New(slog.NewTextHandler(o, nil)).Info("shown", "value", value)
		if err, ok := value.(error); ok && errors.Unwrap(err) != nil {
			o.show(errors.Unwrap(err))
		}
	}
}

var tokenOrSignature = regexp.MustCompile(`(?i)(?:bearer |signature=)([^ ,]+)`)

// echo returns the request as a careless gateway would quote it, and learns its credentials.
func (o *output) echo(r *http.Request) string {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // What there is will do.
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	quoted := r.Header.Get("Authorization") + r.Header.Get("X-Auth-Token")
	if found := tokenOrSignature.FindStringSubmatch(quoted); found != nil {
		o.secrets[found[1]] = true
		quoted = found[1] + " in " + quoted
	}
	return fmt.Sprintf("echoed %s %s", quoted, body)
}

// envelope has the fields of every cloud's errors.
func envelope(status int, echo string) []byte {
	detail := sim.Object{"code": echo, "message": echo, "error_code": echo, "error_msg": echo, "detail": echo, "help_message": echo, "argument_name": echo}
	body := sim.Object{"kind": "Status", "code": status, "details": []sim.Object{detail}, "errors": []sim.Object{detail}, "error": detail}
	for _, field := range []string{"message", "type", "title", "detail", "reason", "error_code", "error_msg", "errorCode", "errorMessage", "request_id"} {
		body[field] = echo
	}
	encoded, _ := json.Marshal(body) // Strings and numbers always encode.
	return encoded
}

// A badReply repeats what the request held.
type badReply func(w http.ResponseWriter, echo string)

func echoing(status int, asJSON bool) badReply {
	return func(w http.ResponseWriter, echo string) {
		w.Header().Set("X-Request-Id", url.QueryEscape(echo))
		w.Header().Set("Location", "/elsewhere?"+url.QueryEscape(echo))
		body := []byte(echo)
		if asJSON {
			w.Header().Set("Content-Type", "application/json")
			body = envelope(status, echo)
		}
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
}

// strikes are the requests that go wrong. The narrower ones let a call get further.
var strikes = map[string]func(*http.Request) bool{
	"all":            func(*http.Request) bool { return true },
	"all but log-in": func(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/token") },
	"writes": func(r *http.Request) bool {
		return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/token")
	},
}

func (o *output) striking(t *testing.T, cloud *sim.Cloud, strike func(*http.Request) bool, reply badReply) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, "/elsewhere", r.URL.Path, "a redirect was followed")
		if strike(r) {
			reply(w, o.echo(r))
		} else {
			cloud.Face().ServeHTTP(w, r)
		}
	})
}

// callAll makes every call with debug logging, and shows the results and the metrics.
func (o *output) callAll(t *testing.T, face sim.Face, cloud *sim.Cloud, rt http.RoundTripper, warm bool) {
	activity, current := metrics.NewActivity(), http.RoundTripper(atOnce(cloud.Face()))
	client := connect(t, face.Config(cloud, sim.URL),
		through(roundTripper(func(r *http.Request) (*http.Response, error) { return current.RoundTrip(r) })),
		nodegroup.WithLogger(slog.New(slog.NewJSONHandler(o, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		nodegroup.WithObserver(activity.Observer()), nodegroup.WithRetry(transport.Policy{Attempts: 2}))
	ctx, refs := t.Context(), refsTo(face, cloud.Truth(workers).Machines[0])
	if warm {
		require.NoError(t, client.Refresh(ctx))
	}
	current = rt
	// A driver may go on undoing a write after its caller has left.
	defer time.Sleep(2 * time.Minute)
	o.show(client.Refresh(ctx))
	o.show(client.Groups(ctx))
	o.show(client.Locate(ctx, refs[0]))
	o.show(client.Template(ctx, workers))
	o.show(client.Price(ctx, workers))
	o.show(client.Resize(ctx, workers, nodegroup.By(1)))
	o.show(client.DeleteNodes(ctx, workers, refs))
	o.show(client.Nodes(ctx, workers))

	registry, scraped := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(activity, metrics.Groups(client))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	_, _ = scraped.Body.WriteTo(o)
}

func TestNoSecretInAnyFailure(t *testing.T) {
	statuses := quickOr([]int{200, 307, 400, 401, 403, 429, 503},
		[]int{200, 201, 202, 207, 301, 302, 307, 308, 400, 401, 403, 404, 405, 408, 409, 410, 412, 422, 429, 500, 501, 502, 503, 504})
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		for name, strike := range strikes {
			for _, status := range statuses {
				t.Run(fmt.Sprint(name, " ", status), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						for _, asJSON := range []bool{true, false} {
							cloud := face.Open(groupsOf(1, 3)...)
							o := watching(t, cloud.Secret())
							o.callAll(t, face, cloud, atOnce(o.striking(t, cloud, strike, echoing(status, asJSON))), name != "all")
						}
					})
				})
			}
		}
		t.Run("network error", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := face.Open(groupsOf(1, 3)...)
				o := watching(t, cloud.Secret())
				// net/http quotes a reply that is not HTTP.
				o.callAll(t, face, cloud, roundTripper(func(r *http.Request) (*http.Response, error) {
					return nil, fmt.Errorf("malformed HTTP response %q", o.echo(r))
				}), true)
			})
		})
		t.Run("revoked", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := face.Open(groupsOf(1, 3)...)
				watching(t, cloud.Secret()).callAll(t, face, cloud, roundTripper(func(r *http.Request) (*http.Response, error) {
					cloud.Rotate()
					return atOnce(cloud.Face())(r)
				}), true)
			})
		})
	})
}

func TestNoSecretInAPrintedConfig(t *testing.T) {
	planted := sim.NewID()
	o, secret := watching(t, planted), nodegroup.SecretValue(planted)
	o.show(secret, &secret, scaleway.Config{SecretKey: secret}, &exoscale.Config{APIKey: secret, APISecret: secret}, rancher.Config{Token: secret},
		huaweicloud.Config{AccessKey: secret, SecretKey: secret, SecurityToken: secret}, datacrunch.Config{ClientID: secret, ClientSecret: secret})
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		cloud := face.Open(groupsOf(1, 1)...)
		clouds, err := config.Parse([]byte(faces.ConfigFile(face.Config(cloud, sim.URL))))
		require.NoError(t, err)
		client, err := clouds[0].Connect(through(atOnce(cloud.Face())))
		require.NoError(t, err)
		require.NoError(t, client.Refresh(t.Context()))
		watching(t, cloud.Secret()).show(clouds, client)
	})
}

func writeFile(tb testing.TB, content string) string {
	path := filepath.Join(tb.TempDir(), "clouds.yaml")
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (o *output) command(ctx context.Context, file string, args ...string) int {
	return cli.Run(ctx, append([]string{"--config", file}, args...), strings.NewReader(""), o, o)
}

func TestNoSecretInAComplaintAboutTheConfig(t *testing.T) {
	testenv.Isolate(t)
	// Each is a slip in writing the secret, which is %s.
	slips := []string{
		`"%s`, `'%s`, `[%s]`, `{%s}`, `{value: %s}`, `{file: a, env: %s}`, `*%s`, `!!int %s`, `!!binary "%s"`, `@%s`, "%s: x",
		`"%s\nmore"`, "x\n  %s", "x\n  secret: %s", "x\n  secret:%s", "|\n    %[1]s\n    %[1]s", "x\n\t%s",
	}
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		cloud := face.Open(groupsOf(1, 1)...)
		api := httptest.NewServer(cloud)
		defer api.Close()
		entry, secret := face.Config(cloud, api.URL), cloud.Secret()
		broken := map[string]string{"in the URL": strings.ReplaceAll(entry, "http://", "http://user:"+secret+"@")}
		broken["in a bad URL"] = strings.ReplaceAll(entry, "http://", "htp://user:"+secret+"@")
		broken["twice"] = regexp.MustCompile(`.*`+secret+`.*\n`).ReplaceAllString(entry, "$0$0")
		for _, slip := range slips {
			broken[slip] = strings.ReplaceAll(entry, `"`+secret+`"`, fmt.Sprintf(slip, secret))
		}
		for name, entry := range broken {
			t.Run(name, func(t *testing.T) {
				o, file := watching(t, secret), writeFile(t, faces.ConfigFile(entry))
				o.command(t.Context(), file, "groups")
				o.command(t.Context(), file, "doctor")
			})
		}
	})
}

func TestNoSecretFromTheCommand(t *testing.T) {
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		for name, strike := range strikes {
			t.Run(name, func(t *testing.T) {
				testenv.Isolate(t)
				cloud := face.Open(groupsOf(1, 3)...)
				o := watching(t, cloud.Secret())
				// The command waits in real time, so the failure is one that is not retried.
				api := httptest.NewServer(o.striking(t, cloud, strike, echoing(http.StatusForbidden, true)))
				defer api.Close()
				file, node := writeFile(t, faces.ConfigFile(face.Config(cloud, api.URL))), refsTo(face, cloud.Truth(workers).Machines[0])[0].ProviderID
				for _, args := range [][]string{{"groups"}, {"nodes", "-o", "json"}, {"template", workers}, {"doctor"}, {"doctor", "-o", "yaml"}} {
					o.command(t.Context(), file, args...)
				}
				assert.NotZero(t, o.command(t.Context(), file, "resize", workers, "--by", "1"))
				assert.NotZero(t, o.command(t.Context(), file, "delete", workers, node, "--yes", "-o", "json"))
				o.serve(t, file)
			})
		}
	})
}

// serve shows the answers, the debug log and the metrics of the gRPC server.
func (o *output) serve(t *testing.T, file string) {
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		assert.Zero(t, o.command(ctx, file, "serve", "--log-level", "debug", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"))
	})
	var addresses []string
	require.Eventually(t, func() bool {
		addresses = regexp.MustCompile(`"grpc":"(.+?)","http":"(.+?)"`).FindStringSubmatch(o.String())
		return addresses != nil
	}, time.Minute, time.Millisecond)

	service := dial(t, addresses[1])
	o.show(service.prepare("Refresh", "Empty", nil)())
	for _, group := range service.groups() {
		o.show(service.prepare("NodeGroupIncreaseSize", "ResizeRequest", sim.Object{"id": group, "delta": 1})())
	}
	scraped, err := http.Get("http://" + addresses[2] + "/metrics")
	require.NoError(t, err)
	defer scraped.Body.Close()
	_, err = io.Copy(o, scraped.Body)
	require.NoError(t, err)
}
