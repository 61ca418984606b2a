// A page with the select components of four libraries. Each reports its value in the <output>.
import Autocomplete from '@mui/material/Autocomplete';
import FormControl from '@mui/material/FormControl';
import InputLabel from '@mui/material/InputLabel';
import MenuItem from '@mui/material/MenuItem';
import MuiSelect from '@mui/material/Select';
import TextField from '@mui/material/TextField';
import * as Radix from '@radix-ui/react-select';
import AntSelect from 'antd/es/select';
import { useId, useState } from 'react';
import { createRoot } from 'react-dom/client';
import ReactSelect from 'react-select';

const CITIES = Array.from({ length: 60 }, (_, index) => `City ${index}`);
const OPTIONS = CITIES.map((city) => ({ label: city, value: city }));

function MuiField({ label, onChange, ...properties }) {
  const labelId = useId();
  return (
    <FormControl fullWidth>
      <InputLabel id={labelId}>{label}</InputLabel>
      <MuiSelect labelId={labelId} onChange={(event) => onChange(event.target.value)} {...properties}>
        {CITIES.map((city) => (
          <MenuItem key={city} value={city}>
            {city}
          </MenuItem>
        ))}
      </MuiSelect>
    </FormControl>
  );
}

function LabelledField({ label, component: Component, idProperty = 'id', ...properties }) {
  const id = useId();
  return (
    <div>
      <label htmlFor={id}>{label}</label>
      <Component {...{ [idProperty]: id }} options={OPTIONS} {...properties} />
    </div>
  );
}

function RadixSelect({ id, onChange }) {
  return (
    <Radix.Root onValueChange={onChange}>
      <Radix.Trigger id={id}>
        <Radix.Value placeholder="Choose" />
      </Radix.Trigger>
      <Radix.Portal>
        <Radix.Content style={{ background: 'white', zIndex: 10 }}>
          <Radix.Viewport>
            {CITIES.map((city) => (
              <Radix.Item key={city} value={city}>
                <Radix.ItemText>{city}</Radix.ItemText>
              </Radix.Item>
            ))}
          </Radix.Viewport>
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

function App() {
  const [result, setResult] = useState('');
  const bindField = (label) => ({ label, onChange: (value) => setResult(`${label} is ${value?.value ?? value}.`) });
  const antProperties = { component: AntSelect, style: { width: 300 } };
  const reactProperties = { component: ReactSelect, idProperty: 'inputId' };
  return (
    <main>
      <MuiField {...bindField('MUI select')} defaultValue="City 3" />
      <MuiField {...bindField('MUI multiple')} defaultValue={['City 1']} multiple />
      <Autocomplete
        options={CITIES}
        onChange={(_, value) => bindField('MUI autocomplete').onChange(value)}
        renderInput={(properties) => <TextField {...properties} label="MUI autocomplete" />}
      />
      <LabelledField {...bindField('Ant select')} {...antProperties} defaultValue="City 3" />
      <LabelledField {...bindField('Ant search')} {...antProperties} showSearch />
      <LabelledField {...bindField('Ant multiple')} {...antProperties} mode="multiple" defaultValue={['City 1']} />
      <LabelledField {...bindField('Radix select')} component={RadixSelect} />
      <LabelledField {...bindField('React select')} {...reactProperties} />
      <LabelledField {...bindField('React fixed')} {...reactProperties} isSearchable={false} />
      <output>{result}</output>
    </main>
  );
}

createRoot(document.getElementById('root')).render(<App />);
