package huaweicloudsim

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// gateway stands before a service: it checks signatures, throttles, and routes.
type gateway struct {
	Quirks
	cloud  *sim.Cloud
	routes *http.ServeMux

	mu     sync.Mutex
	window time.Time
	writes int
}

func (q Quirks) gateway(cloud *sim.Cloud, routes *http.ServeMux) http.Handler {
	routes.HandleFunc("GET /v1/"+ProjectID+"/cloudservers/flavors", listFlavors)
	routes.HandleFunc("POST /v2/bills/ratings/on-demand-resources", rate)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		gatewayError(w, http.StatusNotFound, "APIGW.0101", "The API does not exist or has not been published in the environment")
	})
	return &gateway{Quirks: q, cloud: cloud, routes: routes}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Request-Id", strings.ReplaceAll(sim.NewID(), "-", ""))
	body, _ := io.ReadAll(r.Body) // The wire holds it in memory.
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch fault := g.authenticate(r, body); {
	case fault != "":
		gatewayError(w, http.StatusUnauthorized, "APIGW.0301", "Incorrect IAM authentication information: "+fault)
	case sim.IsWrite(r) && g.throttles():
		gatewayError(w, http.StatusTooManyRequests, "APIGW.0308",
			fmt.Sprintf("The throttling threshold has been reached: policy user over ratelimit,limit:%d,time:1 minute", g.WritesPerMinute))
	default:
		g.routes.ServeHTTP(w, r)
	}
}

func (g *gateway) throttles() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.window) >= time.Minute {
		g.window, g.writes = time.Now(), 0
	}
	g.writes++
	return g.WritesPerMinute > 0 && g.writes > g.WritesPerMinute
}

var authorization = regexp.MustCompile(`^SDK-HMAC-SHA256 Access=(\S+), SignedHeaders=(\S+), Signature=([0-9a-f]{64})$`)

// authenticate says what is wrong with a request's credentials.
func (g *gateway) authenticate(r *http.Request, body []byte) (fault string) {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || parts[1] != AccessKey {
		return "ak not exist"
	}
	signed, date := strings.Split(parts[2], ";"), r.Header.Get("X-Sdk-Date")
	if at, err := time.Parse("20060102T150405Z", date); err != nil || time.Since(at).Abs() > 15*time.Minute || !slices.Contains(signed, "x-sdk-date") {
		return "signature expired"
	}
	if r.Header.Get("X-Security-Token") != g.SecurityToken || g.SecurityToken != "" && !slices.Contains(signed, "x-security-token") {
		return "decrypt token fail"
	}
	var headers strings.Builder
	for _, name := range signed {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		fmt.Fprintf(&headers, "%s:%s\n", name, strings.TrimSpace(value))
	}
	canonical := fmt.Sprintf("%s\n%s/\n%s\n%s\n%s\n%x", r.Method, strings.TrimSuffix(r.URL.EscapedPath(), "/"),
		strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20"), &headers, parts[2], sha256.Sum256(body))
	mac := hmac.New(sha256.New, []byte(g.cloud.Secret()))
	mac.Write(fmt.Appendf(nil, "SDK-HMAC-SHA256\n%s\n%x", date, sha256.Sum256([]byte(canonical))))
	if fmt.Sprintf("%x", mac.Sum(nil)) != parts[3] {
		// The real gateway echoes this too, with the security token in it.
		return "verify aksk signature fail, canonicalRequest:" + strings.ReplaceAll(canonical, "\n", "|")
	}
	return ""
}

func gatewayError(w http.ResponseWriter, status int, code, message string) {
	sim.WriteJSON(w, status, sim.Object{"error_code": code, "error_msg": message, "request_id": w.Header().Get("X-Request-Id")})
}
