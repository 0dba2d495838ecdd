package textfile

import (
	"errors"
	"regexp"
)

var quotedValue = regexp.MustCompile("(?s)(anchor) '.*'|(decode !!\\w+) `.*`")

// YAMLError returns a YAML parser's error without the value that it quotes, which
// may be a secret.
func YAMLError(err error) error {
	return errors.New(quotedValue.ReplaceAllString(err.Error(), "$1$2"))
}
