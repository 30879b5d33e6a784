package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

func makeTargets() ([]string, error) {
	return namesInFile("make-target", "Makefile", regexp.MustCompile(`(?m)^([a-z-]+):`))
}

// metrics reads the reference page, which hack/check.sh has just compared with what the controller registers.
func metrics() (names []string, _ error) {
	rows, err := namesInFile("metric", "docs/reference/metrics.md", regexp.MustCompile("(?m)^\\| `(mcm_\\S+)` "))
	for _, row := range rows {
		name, labels, _ := strings.Cut(strings.TrimSuffix(row, "}"), "{")
		names = append(names, name)
		for label := range strings.FieldsFuncSeq(labels, func(c rune) bool { return c == ',' }) {
			names = append(names, name+" label "+label)
		}
	}
	return names, err
}

func namesInFile(kind, path string, pattern *regexp.Regexp) (names []string, _ error) {
	text, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, fmt.Errorf("list each %s: %w", kind, err)
	}
	for _, name := range firstGroups(pattern, string(text)) {
		names = append(names, kind+" "+name)
	}
	return names, nil
}

func firstGroups(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
