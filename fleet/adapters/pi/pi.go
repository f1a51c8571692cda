// Package pi is an ACP adapter.
package pi

import (
	"errors"
	"io"
)

// Serve speaks ACP on in and out until in ends.
func Serve(io.Reader, io.Writer) error { return errors.ErrUnsupported }
