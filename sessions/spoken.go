package sessions

// Spoken rebuilds a turn's text from its updates, as Result.Text has it.
type Spoken struct{ answer }

// Take adds an update of the given kind.
func (s *Spoken) Take(kind string, r *Record) { s.take(kind, r) }
