/* The standard wants every function present. This model has nothing to do in these, or does not offer them. */
#include "fmi2FunctionTypes.h"

#define NOTHING(name) fmi2Status fmi2##name() { return fmi2OK; }
#define REFUSE(name) fmi2Status fmi2##name() { return fmi2Error; }

NOTHING(SetDebugLogging) NOTHING(SetupExperiment) NOTHING(EnterInitializationMode)
NOTHING(ExitInitializationMode) NOTHING(Terminate)

REFUSE(Reset) REFUSE(GetInteger) REFUSE(GetBoolean) REFUSE(GetString) REFUSE(SetInteger) REFUSE(SetBoolean)
REFUSE(SetString) REFUSE(GetFMUstate) REFUSE(SetFMUstate) REFUSE(FreeFMUstate) REFUSE(SerializedFMUstateSize)
REFUSE(SerializeFMUstate) REFUSE(DeSerializeFMUstate) REFUSE(GetDirectionalDerivative)
REFUSE(SetRealInputDerivatives) REFUSE(GetRealOutputDerivatives) REFUSE(CancelStep) REFUSE(GetStatus)
REFUSE(GetRealStatus) REFUSE(GetIntegerStatus) REFUSE(GetBooleanStatus) REFUSE(GetStringStatus)
