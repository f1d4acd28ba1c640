<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="2.0" modelName="motor" guid="gainsafe-example-motor">
  <CoSimulation modelIdentifier="motor" canHandleVariableCommunicationStepSize="true"/>
  <DefaultExperiment startTime="0" stopTime="2"/>
  <ModelVariables>
    <ScalarVariable name="pi.kp" valueReference="0" causality="parameter" variability="fixed"><Real start="0.02"/></ScalarVariable>
    <ScalarVariable name="pi.ki" valueReference="1" causality="parameter" variability="fixed"><Real start="0.15"/></ScalarVariable>
    <ScalarVariable name="target" valueReference="2" causality="parameter" variability="fixed"><Real start="100"/></ScalarVariable>
    <ScalarVariable name="setpoint" valueReference="3" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="speed" valueReference="4" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="voltage" valueReference="5" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="current" valueReference="6"><Real/></ScalarVariable>
  </ModelVariables>
  <ModelStructure>
    <Outputs><Unknown index="4"/><Unknown index="5"/><Unknown index="6"/></Outputs>
  </ModelStructure>
</fmiModelDescription>
