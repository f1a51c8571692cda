// Package duration reads lengths of time as people write them.
package duration

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is written 30s or 5m, or as a bare number of seconds, in flags, TOML, Lua and JSON alike.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	spelled := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		spelled += "s"
	} else if days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); err == nil {
		spelled = fmt.Sprintf("%fh", 24*days)
	}
	parsed, err := time.ParseDuration(spelled)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 30s, 5m or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// String is empty for zero, which means "not set".
func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	return time.Duration(d).String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler, through which TOML passes numbers too.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error { return d.Set(strings.Trim(string(data), `"`)) }

// Seconds returns d as a number of seconds.
func (d Duration) Seconds() float64 { return time.Duration(d).Seconds() }

// Or returns d, or fallback if d is not set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}
