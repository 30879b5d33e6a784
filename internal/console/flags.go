package console

import (
	"fmt"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

// ParseFlags reads the command line of a program that is run without a command.
func ParseFlags(args []string, groups ...cliflag.NamedFlagSets) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	for _, group := range groups {
		for _, section := range group.FlagSets {
			flags.AddFlagSet(section)
		}
	}
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; a command comes before all flags (see --help)", flags.Arg(0))
	}
	return nil
}
