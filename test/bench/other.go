//go:build !linux

// Bench reads /proc, so it runs on Linux alone.
package main

import "log"

func main() { log.Fatal("the benchmarks run on Linux only") }
