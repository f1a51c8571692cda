// Package sandboxnet tests the sandbox's network, on Linux. The tests run in a network namespace that has only
// loopback, as a user who is not root, so every host that they name is a server of their own.
package sandboxnet
