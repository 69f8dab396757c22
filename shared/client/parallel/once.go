package parallel

// Once is sync.OnceValues for a call to the outside. Callers wait on a channel,
// since one that waits for a lock stops a simulated clock.
func Once[T any](call func() (T, error)) func() (T, error) {
	var value T
	var err error
	turn := make(chan bool, 1)
	turn <- true
	return func() (T, error) {
		if first := <-turn; first {
			defer close(turn)
			value, err = call()
		}
		return value, err
	}
}
