// Package claude is an ACP adapter.
package claude

import (
	"errors"
	"io"
)

// Serve speaks ACP on in and out until in ends.
func Serve(io.Reader, io.Writer) error { return errors.ErrUnsupported }
