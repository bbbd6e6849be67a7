package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

// shiftByMonths moves a date, a timestamp or a year-month interval by such an interval.
func (c *Call) shiftByMonths(symbol string) error {
	if c.argType(0).IsMonthInterval() && len(c.args) == 2 {
		c.typ, c.code.Header = types.MonthInterval(), arithmeticHeader
		c.integerStep(c.onOverflow(), c.wraps())
		return c.require(types.DataType.IsMonthInterval, c.typ)
	}
	if err := c.takes(aTimestamp, parameter{types.DataType.IsMonthInterval, types.MonthInterval()}, aString); err != nil {
		return err
	}
	own, err := c.clockOf(0, 2)
	moved := fmt.Sprintf("fn::add_months(%s, %si64(%s))", own.wall(c.moment(0)), symbol, bare(1))
	c.momentStep(c.argType(0), fmt.Sprintf("%s.utc_nearby(%s)", own, moved))
	return err
}

// shiftByDays moves a date by an integer.
func (c *Call) shiftByDays(symbol string) error {
	c.typ, c.code.Header = c.argType(0), arithmeticHeader
	c.checked(c.onOverflow(), "fn::narrow<%s, %t>(i128(%s) %s i128(%s) * %d)",
		DeviceType(c.typ), c.wraps(), bare(0), symbol, bare(1), nanosPerDay/tick(c.typ))
	return nil
}

// daysBetween is one date less another.
func (c *Call) daysBetween() error {
	days := func(i int) string {
		return fmt.Sprintf("fn::floor_divide(%s, %d)", bare(i), nanosPerDay/tick(c.argType(i)))
	}
	c.typ, c.code.Header = int64Type, arithmeticHeader
	c.strict("%s - %s", days(0), days(1))
	return nil
}

// bindIntervalProduct multiplies an interval and an integer, in either order.
func bindIntervalProduct(c *Call) error {
	if c.argType(0).IsInterval() {
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	if err := c.takes(aCount, parameter{types.DataType.IsInterval, types.MonthInterval()}); err != nil {
		return err
	}
	c.typ, c.code.Header = c.argType(1), arithmeticHeader
	c.checked(c.onOverflow(), "fn::narrow<%s, %t>(i128(%s) * %s)", DeviceType(c.typ), c.wraps(), bare(0), bare(1))
	return nil
}
