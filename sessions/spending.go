package sessions

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// Spending is one turn's use, or a sum of such. What was not reported stays nil.
type Spending struct {
	Turns int      `json:"turns"`
	Cost  *float64 `json:"cost_usd"`
	// Unpriced counts the turns for which no cost was reported, and which Cost therefore leaves out.
	Unpriced int     `json:"turns_without_cost"`
	Tokens   *Tokens `json:"tokens"`
	// Uncounted is the same for Tokens.
	Uncounted int `json:"turns_without_tokens"`
}

// Add adds other to s.
func (s *Spending) Add(other Spending) {
	s.Turns += other.Turns
	s.Unpriced += other.Unpriced
	s.Uncounted += other.Uncounted
	s.Cost = addCost(s.Cost, other.Cost)
	s.Tokens = addTokens(s.Tokens, other.Tokens)
}

// Charge is the spending of one turn, finished or not.
type Charge struct {
	Spending
	Began time.Time
	Model string
}

// chargeRecords are the only ones that Charges decodes; the others are most of a log.
var chargeRecords = []RecordType{RecordHeader, RecordOpened, RecordSettings, RecordTurn, RecordUsage}

// Charges reads a log's header and what each of its turns used. A report that came between turns
// belongs to the one before it.
func (l Log) Charges() (header *Header, charges []Charge, err error) {
	var model string
	var record Record
	err = l.eachLine(func(_ int64, line []byte) error {
		last := len(charges) - 1
		r := &record
		*r = Record{}
		switch {
		case isRecord(line, RecordUpdate):
		case isRecord(line, RecordResult): // which is long, and has one field that matters here
			if used := gjson.GetBytes(line, "result.model").Str; used != "" && last >= 0 {
				model = used
				charges[last].Model = used
			}
		case !slices.ContainsFunc(chargeRecords, func(t RecordType) bool {
			return isRecord(line, t)
		}) || !parseRecord(line, r):
		case r.Type == RecordHeader:
			header = r.Header
			model = r.Header.Settings.Model
		case r.Type == RecordOpened:
			model = cmp.Or(r.Opened.Model, model)
		case r.Type == RecordSettings:
			model = cmp.Or(r.Settings.Model, model)
		case r.Type == RecordTurn:
			charges = append(charges, Charge{
				Spending{Turns: 1, Unpriced: 1, Uncounted: 1},
				time.UnixMilli(r.Time),
				model,
			})
		case r.Type == RecordUsage && last >= 0:
			turn := &charges[last]
			turn.Add(Spending{Cost: r.Usage.Cost, Tokens: r.Usage.Tokens})
			if turn.Cost != nil {
				turn.Unpriced = 0
			}
			if turn.Tokens != nil {
				turn.Uncounted = 0
			}
		}
		return nil
	})
	if err == nil && (header == nil || header.Version > FormatVersion) {
		_, err = l.Header() // which says what is wrong with it
	}
	return header, charges, err
}
