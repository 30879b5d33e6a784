package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/exp/apidiff"
)

// incompatibleChanges asks apidiff what would break a user of the package, given its declarations in two versions.
func incompatibleChanges(path, before, after string, importer types.Importer) (changes []string) {
	released, err := typeCheck(path, before, importer)
	if err != nil {
		return []string{"its released declarations no longer compile: " + err.Error()}
	}
	today, err := typeCheck(path, after, importer)
	if err != nil {
		return []string{"its declarations cannot be compared: " + err.Error()}
	}
	for _, change := range apidiff.Changes(released, today).Changes {
		if !change.Compatible {
			changes = append(changes, strings.TrimSpace(change.Message))
		}
	}
	return changes
}

func typeCheck(path, text string, importer types.Importer) (*types.Package, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, fmt.Sprint(strings.TrimPrefix(path, module+"/"), apiSuffix), text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: importer, IgnoreFuncBodies: true}
	return config.Check(path, files, []*ast.File{file}, nil)
}
