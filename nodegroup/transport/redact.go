package transport

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	blank = "[redacted]"
	// Blanking anything shorter would garble a reply and protect nothing.
	shortestSecret = 4
)

var (
	credentialHeader = regexp.MustCompile(`(?i)authorization|token|secret|signature|password|cookie|api-?key`)
	credentialParam  = regexp.MustCompile(`(?i)\b(?:signature|credential|access)="?([^\s,"]+)`)
)

// secretsOf returns req's credentials, and the parts of them that a cloud might
// echo alone.
func secretsOf(req *http.Request) []string {
	var secrets []string
	for name, values := range req.Header {
		if !credentialHeader.MatchString(name) {
			continue
		}
		for _, value := range values {
			_, afterScheme, _ := strings.Cut(value, " ")
			_, afterID, _ := strings.Cut(value, ":")
			secrets = append(secrets, value, strings.TrimSpace(afterScheme), afterID)
			for _, match := range credentialParam.FindAllStringSubmatch(value, -1) {
				secrets = append(secrets, match[1])
			}
		}
	}
	if _, password, ok := req.BasicAuth(); ok {
		secrets = append(secrets, password)
	}
	return secrets
}

// redactor blanks the secrets as they are, and as JSON or a URL would spell them.
func redactor(secrets []string) *strings.Replacer {
	var spellings []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			quoted, _ := json.Marshal(secret) // a string always marshals
			spellings = append(spellings, secret, string(quoted[1:len(quoted)-1]),
				strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret))
		}
	}
	// Longest first, so that a part cannot match and leave the rest showing.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, blank)
	}
	return strings.NewReplacer(pairs...)
}

func redactedReply(req *http.Request, resp *http.Response, body []byte) Reply {
	redact := redactor(secretsOf(req))
	header := make(http.Header, len(resp.Header))
	for name, values := range resp.Header {
		for _, value := range values {
			header.Add(name, redact.Replace(value))
		}
	}
	return Reply{Status: resp.StatusCode, Header: header, Body: []byte(redact.Replace(string(body)))}
}

// scrubbedError has a safe text. Its cause is there for errors.Is and errors.As, but
// cannot be unwrapped: error reporters print every link of a chain.
type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string        { return e.text }
func (e *scrubbedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e *scrubbedError) As(target any) bool   { return errors.As(e.cause, target) }

// scrub removes URLs and req's credentials from the text of err.
func scrub(err error, req *http.Request) error {
	secrets := append(secretsOf(req), req.URL.RawQuery)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		secrets = append(secrets, urlErr.URL)
	}
	if text := redactor(secrets).Replace(err.Error()); text != err.Error() {
		return &scrubbedError{text: text, cause: err}
	}
	return err
}
