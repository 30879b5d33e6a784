// Command release fails if something that a release offered is gone. It compares the checkout with
// the records in testdata, and so needs no git history. Run it at the root of the checkout:
//
//	go run ./test/release              check against every record
//	go run ./test/release record NAME  write the record of a new release
//
// docs/reference/stored-data.md says what a record holds.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const recordsDir = "test/release/testdata"

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	recording := len(args) == 2 && args[0] == "record" && args[1] == filepath.Base(args[1])
	if !recording && len(args) > 0 {
		return errors.New("usage: go run ./test/release [record NAME], with no slash in NAME")
	}
	releases, err := os.ReadDir(recordsDir)
	if err != nil {
		return fmt.Errorf("run this at the root of the checkout: %w", err)
	}
	source, err := loadSource(ctx)
	if err != nil {
		return err
	}
	today, err := describeCheckout(ctx, source)
	if err != nil {
		return err
	}
	if recording {
		return today.write(filepath.Join(recordsDir, filepath.Base(args[1])))
	}

	if len(releases) == 0 {
		return fmt.Errorf("%s holds no record of a release", recordsDir)
	}
	var failures []error
	for _, release := range releases {
		released, err := readRecord(filepath.Join(recordsDir, release.Name()))
		if err != nil {
			return err
		}
		for _, loss := range released.lostIn(today, source.importer()) {
			failures = append(failures, fmt.Errorf("release %s: %s", release.Name(), loss))
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w\nUsers rely on what a release offered. Put it back; see docs/reference/stored-data.md", errors.Join(failures...))
	}
	return nil
}
