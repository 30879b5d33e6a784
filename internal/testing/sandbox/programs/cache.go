package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/filelock"
)

// Cached returns the folder of that name in the user's cache. If there is none yet, build fills an
// empty folder that then takes the name, so a folder that exists is whole. what names the content.
func Cached(ctx context.Context, progress io.Writer, name, what string, build func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for %s: %w", what, err)
	}
	dir := filepath.Join(root, project, name)
	exists := func() bool { _, err := os.Stat(dir); return err == nil }
	if exists() {
		return dir, nil
	}
	unlock, err := takeTurn(ctx, progress, dir, what)
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists() {
		return dir, nil
	}

	scratch := dir + ".partial"
	defer os.RemoveAll(scratch) // What stays is removed before the next build.
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return "", err
	}
	fmt.Fprintf(progress, "Preparing %s in %s (once)\n", what, dir)
	if err := build(scratch); err != nil {
		return "", fmt.Errorf("prepare %s: %w", what, err)
	}
	return dir, os.Rename(scratch, dir)
}

// takeTurn takes the lock on a folder of the cache, and says so if it has to wait.
func takeTurn(ctx context.Context, progress io.Writer, dir, what string) (unlock func(), err error) {
	unlock, err = filelock.Try(dir + ".lock")
	if errors.Is(err, filelock.ErrHeld) {
		fmt.Fprintln(progress, "Waiting for another process to fetch", what)
		return filelock.Wait(ctx, dir+".lock")
	}
	return unlock, err
}
