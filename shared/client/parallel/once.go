package parallel

// OnceValue is sync.OnceValue for a call to the outside. Callers wait on a channel,
// since one that waits for a lock stops a simulated clock.
func OnceValue[T any](call func() T) func() T {
	var value T
	turn := make(chan bool, 1)
	turn <- true
	return func() T {
		if first := <-turn; first {
			defer close(turn)
			value = call()
		}
		return value
	}
}

// OnceValues is OnceValue for a call that can fail.
func OnceValues[T any](call func() (T, error)) func() (T, error) {
	var value T
	once := OnceValue(func() (err error) { value, err = call(); return err })
	return func() (T, error) {
		err := once()
		return value, err
	}
}
