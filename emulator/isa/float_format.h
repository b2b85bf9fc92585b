// Conversions between double, which holds every PTX float exactly, and the narrower formats.
#pragma once

#include <cstdint>

#include "emulator/ptx/type.h"

namespace warptune::emulator {

enum class Rounding : uint8_t { kNearestEven, kZero, kDown, kUp, kNearestAway };

// Reads the low bits as one element of a float type. A tf32's unused bits are dropped.
double DecodeFloat(uint64_t bits, Type type);

// Rounds once. `finite` clamps an overflow or infinity to the largest finite value. Every NaN
// becomes the GPU's canonical one, which has all bits but the sign set.
uint64_t EncodeFloat(double value, Type type, Rounding rounding = Rounding::kNearestEven,
                     bool finite = false);

// Turns one element that is subnormal into a zero of its sign.
uint64_t FlushSubnormal(uint64_t bits, Type type);

// a * b + c for operands of at most 32 bits, rounded to odd: EncodeFloat then gives what rounding
// the exact result would. `rounding` decides only the sign of an exact zero.
double NarrowFma(double a, double b, double c, Rounding rounding);

// Evaluates a double-precision operation under a rounding mode.
double WithRounding(Rounding rounding, double (*operation)(double, double, double), double a,
                    double b, double c);

double RoundToIntegral(double value, Rounding rounding);

}  // namespace warptune::emulator
