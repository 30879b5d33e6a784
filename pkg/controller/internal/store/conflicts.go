package store

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// RetryOnConflict repeats a read and write that has lost a conflict. The waits grow and are
// jittered, so that many writers of one object do not keep colliding.
func RetryOnConflict(readAndWrite func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 1}, readAndWrite)
}
