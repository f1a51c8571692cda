// Package consent lets a verb show a preview of a change, and make the change only once a person agrees.
package consent

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"meltemi/internal/fault"
)

// Confirm is embedded in the parameters of a verb that previews, and acts only on a yes. Anyone may ask for the
// preview, but only a person may say yes.
type Confirm struct {
	Yes bool `json:"yes,omitzero" short:"y" help:"act without asking" access:"person"`
	// Expect ties a yes to what was previewed: the verb refuses if its Preview.Token is now another.
	Expect string `json:"expect,omitzero" help:"the token of the preview that this yes is for" hidden:"true"`
}

// Agree says yes to a preview.
func (c *Confirm) Agree(to Preview) {
	c.Yes = true
	c.Expect = to.Token
}

// Holds refuses if the yes was for another preview than the one with this token.
func (c Confirm) Holds(token string) error {
	if c.Expect != "" && c.Expect != token {
		return fault.StalePreview.Errorf("something has changed since the preview, so nothing was done").
			Try("run it again")
	}
	return nil
}

// Preview is embedded in such a verb's result. With Question set, nothing has been done.
type Preview struct {
	Question string `json:"confirm,omitzero"`
	Token    string `json:"token,omitzero"`
}

// Previewed returns p. A result that embeds a Preview gains this method, by which front ends find it.
func (p Preview) Previewed() Preview { return p }

// Token makes a preview's token from all that it showed.
func Token(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}
