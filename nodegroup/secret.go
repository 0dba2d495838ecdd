package nodegroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// Secret is a credential. It is asked for before each request, so it can rotate,
// and it prints as "[secret]". The zero value is unset.
//
// In a configuration file it is {"file": PATH}, {"env": VARIABLE} or a string.
type Secret struct {
	// A function, because fmt cannot be made to print what that holds.
	get func(context.Context) (string, error)
}

// SecretValue is a fixed secret. A blank one is unset.
func SecretValue(value string) Secret {
	if strings.TrimSpace(value) == "" {
		return Secret{}
	}
	return SecretFunc(func(context.Context) (string, error) { return value, nil })
}

// SecretFile is the content of a file, which is read again on each use.
func SecretFile(path string) Secret {
	return SecretFunc(func(context.Context) (string, error) {
		content, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) && filepath.Base(path) == path {
			// It may be the secret itself, in the place of its file's name.
			err = fmt.Errorf("the file %s: %w", textfile.Quote(path), fs.ErrNotExist)
		}
		return string(content), err
	})
}

// SecretFunc is whatever get returns. It is called often and concurrently.
func SecretFunc(get func(context.Context) (string, error)) Secret { return Secret{get} }

// IsZero reports whether the secret is unset.
func (s Secret) IsZero() bool { return s.get == nil }

// Or returns s, or fallback if s is unset.
func (s Secret) Or(fallback Secret) Secret {
	if s.IsZero() {
		return fallback
	}
	return s
}

// Reveal returns the current value, without the white space around it. A secret
// that cannot be had, is empty or spans lines is [ErrInvalid].
func (s Secret) Reveal(ctx context.Context) (string, error) {
	if s.IsZero() {
		return "", Errorf(ErrInvalid, "a secret is not set")
	}
	value, err := s.get(ctx)
	if err != nil {
		return "", &Error{Kind: ErrInvalid, Message: "cannot get a secret", Err: err}
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", Errorf(ErrInvalid, "a secret is empty")
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", Errorf(ErrInvalid, "a secret has a line break or control character inside it")
	}
	return value, nil
}

// String hides the value.
func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	return "[secret]"
}

// MarshalText hides the value.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON reads the forms that a configuration file may use.
func (s *Secret) UnmarshalJSON(data []byte) error {
	return s.UnmarshalYAML(func(into any) error { return json.Unmarshal(data, into) })
}

// UnmarshalYAML is UnmarshalJSON for the YAML libraries. Its errors quote nothing, since
// people write the secret itself where its variable or file should be.
func (s *Secret) UnmarshalYAML(decode func(any) error) error {
	var value string
	if decode(&value) == nil {
		*s = SecretValue(value)
		return nil
	}
	var source map[string]string
	if decode(&source) == nil && len(source) == 1 {
		for key, name := range source {
			switch {
			case name == "":
			case strings.EqualFold(key, "file"):
				*s = SecretFile(name)
				return nil
			case strings.EqualFold(key, "env"):
				if *s = SecretValue(os.Getenv(name)); s.IsZero() {
					return errors.New("the variable that env names is not set")
				}
				return nil
			}
		}
	}
	return errors.New("a secret is {file: PATH}, {env: VARIABLE} or text")
}
