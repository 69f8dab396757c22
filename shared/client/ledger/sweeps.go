package ledger

import "time"

// Sweep records when a scheduled run last finished.
type Sweep struct {
	Scope string    `json:"scope"`
	At    time.Time `json:"at"`
}

// Sweeps is the table of Sweeps, by scope.
func Sweeps(store Store) Table[Sweep] { return Table[Sweep]{Store: store, Kind: "sweep"} }
