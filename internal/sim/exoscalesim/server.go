package exoscalesim

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

type server struct {
	Account
	cloud *sim.Cloud
}

// route answers with a status and a body.
type route func(*http.Request) (int, sim.Object)

func (s server) handler() http.Handler {
	mux := http.NewServeMux()
	serve := func(pattern string, answer route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, body := problem(http.StatusForbidden, "Invalid key or request signature")
			if s.signed(r) {
				status, body = answer(r)
			}
			sim.WriteJSON(w, status, body)
		})
	}
	serve("GET /v2/sks-cluster", s.permit("list-sks-clusters", s.listClusters))
	serve("GET /v2/instance-pool", s.permit("list-instance-pools", s.listPools))
	serve("GET /v2/instance-pool/{id}", s.permit("get-instance-pool", s.getPool))
	serve("GET /v2/instance", s.permit("list-instances", s.listInstances))
	serve("GET /v2/instance/{id}", s.permit("get-instance", s.getInstance))
	serve("GET /v2/instance-type/{id}", s.permit("get-instance-type", getInstanceType))
	serve("GET /v2/quota/instance", s.permit("get-quota", s.getQuota))
	serve("GET /v2/operation/{id}", s.permit("get-operation", s.getOperation))
	serve("PUT /v2/instance-pool/{action}", s.changePool)
	serve("PUT /v2/sks-cluster/{cluster}/nodepool/{action}", s.changeNodepool)
	mux.HandleFunc("GET "+PricesPath, listPrices)
	return mux
}

func (s server) permit(operation string, answer route) route {
	return func(r *http.Request) (int, sim.Object) {
		if s.Allowed != nil && !slices.Contains(s.Allowed, operation) {
			return problem(http.StatusForbidden, "Forbidden by role policy for compute")
		}
		return answer(r)
	}
}

// signed checks the signature as the API's specification describes it, and that it
// covers every query parameter.
func (s server) signed(r *http.Request) bool {
	header, known := strings.CutPrefix(r.Header.Get("Authorization"), "EXO2-HMAC-SHA256 ")
	pragmas := map[string]string{}
	for pragma := range strings.SplitSeq(header, ",") {
		name, value, _ := strings.Cut(pragma, "=")
		pragmas[name] = value
	}
	query, values := r.URL.Query(), ""
	for name := range strings.SplitSeq(pragmas["signed-query-args"], ";") {
		values += query.Get(name)
		query.Del(name)
	}
	body, _ := io.ReadAll(r.Body) // The wire has it in memory.
	r.Body = io.NopCloser(bytes.NewReader(body))

	mac := hmac.New(sha256.New, []byte(s.cloud.Secret()))
	_, _ = fmt.Fprintf(mac, "%s %s\n%s\n%s\n\n%s", r.Method, r.URL.EscapedPath(), body, values, pragmas["expires"]) // A hash does not fail.
	expires, _ := strconv.ParseInt(pragmas["expires"], 10, 64)
	return known && pragmas["credential"] == APIKey && len(query) == 0 && time.Now().Unix() <= expires &&
		pragmas["signature"] == base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func problem(status int, message string) (int, sim.Object) {
	body := sim.Object{"message": message}
	if status == http.StatusBadRequest {
		body["errors"] = []sim.Object{{"message": message}}
	}
	return status, body
}

func notFound() (int, sim.Object) { return problem(http.StatusNotFound, "Resource not found") }
