//go:build !linux

package tty

// KeepForeground has nothing to do where there is no sandbox.
func KeepForeground() (restore func()) { return func() {} }
