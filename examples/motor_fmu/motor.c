/* A DC motor under PI speed control, as an FMI 2.0 co-simulation. */
#include <math.h>
#include <stdlib.h>

#include "fmi2Functions.h"

/* The value references of modelDescription.xml. */
enum { KP, KI, TARGET, SETPOINT, SPEED, VOLTAGE, CURRENT, INTEGRAL, COUNT };

static const double R = 2.0, L = 0.04, K = 0.05, J = 2e-4, SUPPLY = 24.0;
static const double STEP_TIME = 0.05, SUBSTEP = 1e-4;

static void control(double *v, double time) {
    v[SETPOINT] = time >= STEP_TIME - SUBSTEP / 2 ? v[TARGET] : 0.0;
    v[VOLTAGE] = fmax(-SUPPLY, fmin(SUPPLY, v[KP] * (v[SETPOINT] - v[SPEED]) + v[INTEGRAL]));
}

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real span, fmi2Boolean final) {
    double *v = c;
    int count = (int) ceil(span / SUBSTEP);
    double h = span / count;
    for (int k = 1; k <= count; k++) {
        if (fabs(v[VOLTAGE]) < SUPPLY) v[INTEGRAL] += h * v[KI] * (v[SETPOINT] - v[SPEED]);
        v[CURRENT] += h * (v[VOLTAGE] - R * v[CURRENT] - K * v[SPEED]) / L;
        v[SPEED] += h * K * v[CURRENT] / J;
        control(v, time + k * h);
    }
    return fmi2OK;
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *callbacks, fmi2Boolean visible, fmi2Boolean log) {
    double *v = calloc(COUNT, sizeof *v);
    if (v) v[KP] = 0.02, v[KI] = 0.15, v[TARGET] = 100.0;
    return v;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference at[], size_t n, fmi2Real values[]) {
    for (size_t k = 0; k < n; k++) values[k] = ((double *) c)[at[k]];
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference at[], size_t n, const fmi2Real values[]) {
    for (size_t k = 0; k < n; k++) ((double *) c)[at[k]] = values[k];
    return fmi2OK;
}

const char *fmi2GetVersion(void) { return fmi2Version; }
const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
