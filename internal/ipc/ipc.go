// Package ipc is the local transport that only its user can reach: a Unix socket in a private
// folder, or a named pipe on Windows. It never opens a port.
package ipc

import (
	"crypto/sha256"
	"encoding/hex"
)

func digest(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:8])
}
