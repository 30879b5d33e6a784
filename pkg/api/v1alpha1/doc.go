// Package v1alpha1 is the providerSpec of a MachineClass as users write it. Another program fills
// in a [ProviderSpec], marshals it as JSON, and puts the result into the class.
//
// The package neither validates nor sets defaults. The controller does both with
// api.DecodeProviderSpecFromMachineClass, which a program can call to check what it has written.
//
// A ProviderSpec can also be unmarshalled from a class that spells its keys and values as the
// reference does, in their long or short form. The controller forgives more, such as a number in
// quotes, so use package api to read a class that somebody else has written.
//
// The JSON Schema and the tables of docs/reference/machine-class.md are generated from the types
// and comments here. hack/classgen explains the comment lines that begin with a plus sign.
package v1alpha1

//go:generate go run ../../../hack/classgen ../../..
